#include "core/decoding/bigrams.h"

enum { KEY_COUNT = 4, FEWEST_TO_MERGE = 1 << 20 };

static inline uint32_t key_of(const rn_encoder *encoder, const rn_bigram *bigram, int key) {
    uint32_t token = key % 2 ? bigram->second : bigram->first;
    return key < 2 ? rn_cluster_of(encoder, token) : token;
}

int rn_compare_bigrams(const rn_encoder *encoder, const rn_bigram *a, const rn_bigram *b) {
    for (int key = 0; key < KEY_COUNT; key++) {
        uint32_t first = key_of(encoder, a, key), second = key_of(encoder, b, key);
        if (first != second)
            return first < second ? -1 : 1;
    }
    return 0;
}

/* One stable pass for each key, the last first. As their number is even, the result ends up where it began. */
static rn_status sort(const rn_encoder *encoder, rn_bigram *from, rn_bigram *to, size_t count, size_t *starts,
                      rn_cancel *cancel) {
    size_t token_count = (size_t)encoder->lexicon->count + 1;
    for (int key = KEY_COUNT; key-- > 0;) {
        memset(starts, 0, (token_count + 1) * sizeof *starts);
        for (size_t i = 0; i < count; i++)
            starts[key_of(encoder, &from[i], key) + 1]++;
        for (size_t token = 1; token < token_count; token++)
            starts[token] += starts[token - 1];
        for (size_t i = 0; i < count; i++) {
            RN_TRY(rn_cancel_check_sometimes(cancel, i));
            to[starts[key_of(encoder, &from[i], key)]++] = from[i];
        }
        rn_bigram *sorted = to;
        to = from;
        from = sorted;
    }
    return RN_OK;
}

static rn_status merge_repeats(const rn_encoder *encoder, rn_bigrams *bigrams, rn_cancel *cancel) {
    rn_bigram *items = bigrams->items, *spare = rn_allocate(bigrams->length, sizeof *spare);
    size_t *starts = rn_allocate((size_t)encoder->lexicon->count + 2, sizeof *starts), distinct = 0;
    rn_status status = spare && starts ? sort(encoder, items, spare, bigrams->length, starts, cancel) : RN_NO_MEMORY;
    free(spare);
    free(starts);
    RN_TRY(status);
    for (size_t i = 0; i < bigrams->length; i++) {
        rn_bigram *last = &items[distinct - (distinct > 0)];
        if (distinct == 0 || last->first != items[i].first || last->second != items[i].second) {
            items[distinct++] = items[i];
        } else if (items[i].count > UINT32_MAX - last->count) {
            return RN_TOO_LARGE;
        } else {
            last->count += items[i].count;
            last->general += items[i].general;
        }
    }
    bigrams->length = distinct;
    return distinct > RN_MAX_BIGRAMS ? RN_TOO_LARGE : RN_OK;
}

static rn_text next_field(rn_text text, size_t *position, char end) {
    size_t start = *position;
    while (*position < text.length && text.bytes[*position] != end)
        ++*position;
    rn_text field = rn_slice(text, start, *position);
    *position += *position < text.length;
    return field;
}

static rn_status add_general(const rn_lexicon *lexicon, rn_text general, rn_bigrams *bigrams, rn_cancel *cancel) {
    float rarest = 0;
    rn_text last_word = {"", 0};
    uint32_t first = RN_NO_WORD;
    for (size_t position = 0, line = 0; position < general.length; line++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, line));
        rn_text word = next_field(general, &position, ' ');
        if (!rn_text_equal(word, last_word)) /* Lists are usually sorted. */
            first = rn_rank_of(lexicon, last_word = word);
        uint32_t second = rn_rank_of(lexicon, next_field(general, &position, ' '));
        rn_text digits = next_field(general, &position, '\n');
        uint64_t count = 0;
        for (size_t i = 0; i < digits.length; i++) {
            if (digits.bytes[i] < '0' || digits.bytes[i] > '9' || i == 18)
                return RN_BAD_BIGRAMS;
            count = 10 * count + (uint64_t)(digits.bytes[i] - '0');
        }
        if (count == 0)
            return RN_BAD_BIGRAMS;
        rarest = line == 0 || (float)count < rarest ? (float)count : rarest;
        if (first != RN_NO_WORD && second != RN_NO_WORD)
            RN_TRY(RN_PUSH(bigrams, ((rn_bigram){first, second, 0, (float)count})));
    }
    for (size_t i = 0; i < bigrams->length; i++)
        bigrams->items[i].general /= rarest;
    return RN_OK;
}

static rn_status add_corpus(const rn_encoder *encoder, const rn_text *corpus, size_t text_count, rn_tokens *tokens,
                            rn_bigrams *bigrams, rn_cancel *cancel) {
    for (size_t index = 0, merged = bigrams->length; index < text_count; index++) {
        RN_TRY(index % 64 == 63 ? rn_cancel_check(cancel) : RN_OK);
        RN_TRY(rn_tokenize(encoder->lexicon, corpus[index], (rn_text){"", 0}, tokens, cancel));
        for (const rn_token *token = tokens->items; token + 1 < tokens->items + tokens->length; token++)
            if (token[0].number != RN_NO_WORD && token[1].number != RN_NO_WORD)
                RN_TRY(RN_PUSH(bigrams, ((rn_bigram){token[0].number, token[1].number, 1, 0})));
        /* Memory then follows the number of distinct pairs, not the corpus's size. */
        if (bigrams->length > 2 * merged + FEWEST_TO_MERGE) {
            RN_TRY(merge_repeats(encoder, bigrams, cancel));
            merged = bigrams->length;
        }
    }
    return RN_OK;
}

rn_status rn_count_bigrams(const rn_encoder *encoder, const rn_text *corpus, size_t text_count, rn_text general,
                           rn_bigrams *bigrams, rn_cancel *cancel) {
    RN_TRY(add_general(encoder->lexicon, general, bigrams, cancel));
    rn_tokens tokens = {0};
    rn_status status = add_corpus(encoder, corpus, text_count, &tokens, bigrams, cancel);
    free(tokens.items);
    RN_TRY(status);
    return merge_repeats(encoder, bigrams, cancel);
}
