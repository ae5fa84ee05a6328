#include "core/decoding/find_words.h"

/* Whether the word, or one beside it, costs so much for its length that a typo may explain it better. */
static bool is_near_doubt(const rn_finder *finder, const rn_findings *draft, size_t index) {
    for (size_t i = index ? index - 1 : 0; i <= index + 1 && i < draft->length; i++) {
        const rn_finding *word = &draft->items[i];
        int32_t allowed = finder->settings.doubt + finder->settings.letter_doubt * (int32_t)(word->end - word->start);
        if (word->cost > allowed)
            return true;
    }
    return false;
}

/* A stretch's words depend on its letters, on the one before them, and on the words at its two sides. */
static const rn_repair *known_repair(const rn_known_text *known, const rn_letters *skeleton, rn_stretch part) {
    size_t shared = part.start > 0, length = part.end - part.start;
    for (size_t i = 0; known && i < known->repairs.length; i++) {
        rn_stretch other = known->repairs.items[i].part;
        if (other.end - other.start == length && other.before == part.before && other.after == part.after &&
            (other.start > 0) == shared &&
            memcmp(known->draft.skeleton.letters.items + other.start - shared,
                   skeleton->letters.items + part.start - shared, length + shared) == 0)
            return &known->repairs.items[i];
    }
    return NULL;
}

/* The second pass. If there is a text that is `learning`, it is told of each repair. */
static rn_status repair(const rn_finder *finder, const rn_letters *skeleton, const rn_findings *draft,
                        rn_word_search *search, rn_known_text *learning, rn_cancel *cancel) {
    const rn_candidate *edge = &finder->unspelt[RN_EDGE];
    rn_findings *found = learning ? &learning->found : &search->found;
    for (size_t first = 0, next = 0, step = 0; first < draft->length; first = next, step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        while (next < draft->length && is_near_doubt(finder, draft, next))
            next++;
        if (next == first) {
            RN_TRY(RN_PUSH(found, draft->items[next++]));
            continue;
        }
        rn_stretch doubtful = {.start = first ? draft->items[first - 1].end : 0,
                               .end = draft->items[next - 1].end,
                               .before = first ? draft->items[first - 1].entry : edge,
                               .after = next < draft->length ? draft->items[next].entry : edge,
                               .repairs = true};
        const rn_repair *same = known_repair(search->known, skeleton, doubtful);
        size_t count = found->length;
        RN_TRY(same ? rn_append_moved(found, search->known->found.items + same->first, same->count, same->part.start,
                                      doubtful.start)
                    : rn_search_stretch(finder, skeleton, doubtful, &search->lattice, found, cancel));
        if (learning)
            RN_TRY(RN_PUSH(&learning->repairs, ((rn_repair){doubtful, count, found->length - count})));
    }
    return RN_OK;
}

rn_status rn_find_words(const rn_finder *finder, rn_text text, rn_word_search *search, rn_cancel *cancel) {
    static const rn_trace no_trace = {0};
    search->draft.length = search->found.length = 0;
    RN_TRY(rn_skeleton_letters(finder->skeleton, text, &search->skeleton, cancel));
    RN_TRY(rn_search_near(finder, &search->skeleton, search->known ? &search->known->draft : &no_trace,
                          &search->lattice, &search->draft, cancel));
    return repair(finder, &search->skeleton, &search->draft, search, NULL, cancel);
}

void rn_word_search_free(rn_word_search *search) {
    rn_letters_free(&search->skeleton);
    rn_lattice_free(&search->lattice);
    free(search->draft.items);
    free(search->found.items);
    memset(search, 0, sizeof *search);
}

rn_status rn_know_text(const rn_finder *finder, rn_text text, rn_known_text *known, rn_cancel *cancel) {
    rn_word_search search = {0};
    rn_status status = rn_skeleton_letters(finder->skeleton, text, &known->draft.skeleton, cancel);
    if (status == RN_OK)
        status = rn_trace_search(finder, &known->draft, &search.lattice, cancel);
    if (status == RN_OK)
        status = repair(finder, &known->draft.skeleton, &known->draft.words, &search, known, cancel);
    rn_word_search_free(&search);
    return status;
}

void rn_known_text_free(rn_known_text *known) {
    rn_trace_free(&known->draft);
    free(known->found.items);
    free(known->repairs.items);
    memset(known, 0, sizeof *known);
}
