/* Internal permutation: any order of a word's interior characters. */
#ifndef RN_PERMUTATION_H
#define RN_PERMUTATION_H

#include "core/surfaces/surface.h"

/* Where words are runs of letters, apostrophes stay in place, so that no order splits a word. */
static inline bool rn_is_movable(const rn_surface *surface, rn_word word, size_t position) {
    return position > 0 && position + 1 < word.length &&
           (surface->split == RN_SPLIT_WHITESPACE ||
            rn_kind(&surface->characters, word.points[position]) != RN_APOSTROPHE);
}

#endif
