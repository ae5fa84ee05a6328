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

const rn_surface_rules rn_verbatim_rules = {typos, count, sample, contains, may_split};
