/* The surface with no typos. An encoder that reads words by it copies those that its lexicon lacks. */
#include "core/surfaces/surface.h"

static rn_status typos(const rn_surface *surface, rn_word word, size_t max_bytes, rn_texts *out, rn_cancel *cancel) {
    (void)surface, (void)word, (void)max_bytes, (void)out, (void)cancel;
    return RN_OK;
}

static rn_status count(const rn_surface *surface, rn_word word, rn_u64s *factors, rn_cancel *cancel) {
    (void)surface, (void)word, (void)factors, (void)cancel;
    return RN_OK;
}

static rn_status sample(const rn_surface *surface, rn_u32s *word, rn_random *random, rn_cancel *cancel) {
    (void)surface, (void)word, (void)random, (void)cancel;
    return RN_OK;
}

static bool contains(const rn_surface *surface, rn_word word, rn_word spelling) {
    (void)surface;
    return rn_word_equal(word, spelling);
}

static bool may_split(const rn_surface *surface, rn_word word) {
    (void)surface, (void)word;
    return false;
}

static size_t keys(const rn_surface *surface, rn_word string, const uint64_t *multipliers, uint64_t *out) {
    (void)surface;
    out[0] = rn_word_hash(string, multipliers);
    return 1;
}

const rn_surface_rules rn_verbatim_rules = {
    .typos = typos,
    .count = count,
    .sample = sample,
    .contains = contains,
    .may_split = may_split,
    .keys = keys,
    .sharing = RN_SHARING_LISTED,
    .copies_unknown_words = true,
};
