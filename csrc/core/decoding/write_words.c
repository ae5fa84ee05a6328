#include "core/decoding/write_words.h"

/* A few milliseconds of work: enough to pay for starting a thread. */
enum { SHARE_BYTES = 1 << 14 };
enum { HYPHEN = RN_MARKS - 1, NO_MARK = RN_MARKS };

rn_status rn_write_word(const rn_finder *finder, const rn_word_search *search, rn_finding word, rn_bytes *out) {
    if (word.entry->word >= RN_FIRST_LISTED)
        return rn_append(out, rn_texts_get(&finder->spellings, word.entry->word));
    const uint8_t *letters = search->skeleton.letters.items;
    for (size_t i = word.start; i < word.end; i++) {
        size_t context =
            rn_context(finder, i > word.start ? letters[i - 1] : 0, letters[i], i + 1 < word.end ? letters[i + 1] : 0);
        RN_TRY(rn_append(out, word.entry->word == RN_NUMBER
                                  ? (rn_text){(const char *)finder->digits[letters[i]], 1}
                                  : rn_texts_get(&finder->fragments, finder->letter_spellings[context])));
    }
    return RN_OK;
}

static rn_status write_gap(const rn_finder *finder, uint32_t first, uint32_t second, rn_bytes *out) {
    const rn_found_word *left = &finder->words[first], *right = &finder->words[second];
    if (left->flags & RN_JOINS_RIGHT || right->flags & RN_JOINS_LEFT)
        return RN_OK;
    int mark = NO_MARK, highest = 0;
    for (int i = 0; i < RN_MARKS; i++) {
        if (left->after[i] + right->before[i] > highest) {
            highest = left->after[i] + right->before[i];
            mark = i;
        }
    }
    if (mark != NO_MARK)
        RN_TRY(RN_PUSH(out, ",.?-"[mark]));
    return mark == HYPHEN || second == RN_EDGE ? RN_OK : RN_PUSH(out, ' ');
}

rn_status rn_finder_encode(const rn_finder *finder, rn_text text, rn_word_search *search, rn_bytes *out,
                           rn_cancel *cancel) {
    RN_TRY(rn_find_words(finder, text, search, cancel));
    const rn_finding *words = search->found.items;
    for (size_t i = 0, count = search->found.length; i < count; i++) {
        RN_TRY(rn_write_word(finder, search, words[i], out));
        RN_TRY(write_gap(finder, words[i].entry->word, i + 1 < count ? words[i + 1].entry->word : RN_EDGE, out));
    }
    return RN_OK;
}

/* Some neighbouring texts, which one thread encodes. */
typedef struct {
    size_t start, end;
    rn_texts encodings;
} share;

typedef struct {
    const rn_finder *finder;
    const rn_text *texts;
    const rn_known_text *known;
    RN_VECTOR(share) shares;
    rn_cancel *cancel;
} batch;

static rn_status encode_share(void *context, size_t index) {
    const batch *work = context;
    share *part = &work->shares.items[index];
    rn_word_search search = {.known = work->known};
    rn_status status = RN_OK;
    for (size_t i = part->start; status == RN_OK && i < part->end; i++)
        if ((status = rn_finder_encode(work->finder, work->texts[i], &search, &part->encodings.bytes, work->cancel)) ==
            RN_OK)
            status = rn_texts_finish(&part->encodings);
    rn_word_search_free(&search);
    return status;
}

rn_status rn_finder_encode_all(const rn_finder *finder, const rn_text *texts, size_t count, const rn_known_text *known,
                               unsigned threads, rn_texts *out, rn_cancel *cancel) {
    batch work = {.finder = finder, .texts = texts, .known = known, .cancel = cancel};
    rn_status status = RN_OK;
    for (size_t start = 0, end = 0; status == RN_OK && start < count; start = end) {
        for (size_t bytes = 0; end < count && bytes < SHARE_BYTES; end++)
            bytes += texts[end].length + 1;
        status = RN_PUSH(&work.shares, ((share){.start = start, .end = end}));
    }
    if (status == RN_OK)
        status = rn_parallel_for(work.shares.length, threads, encode_share, &work, cancel);
    for (size_t i = 0; i < work.shares.length; i++) {
        rn_texts *encodings = &work.shares.items[i].encodings;
        for (size_t j = 0; status == RN_OK && j < rn_texts_count(encodings); j++)
            status = rn_texts_add(out, rn_texts_get(encodings, j));
        rn_texts_free(encodings);
    }
    free(work.shares.items);
    return status;
}
