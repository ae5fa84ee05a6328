/* ED1: one insertion, substitution, deletion or swap that keeps a word's first and last character. */
#ifndef RN_ED1_H
#define RN_ED1_H

#include "core/surfaces/surface.h"

typedef enum { RN_KEEP, RN_SUBSTITUTE, RN_SWAP, RN_DELETE, RN_INSERT } rn_edit_kind;

/* An insertion goes before `position`, and a swap exchanges `position` with the character after it. */
typedef struct {
    rn_edit_kind kind;
    size_t position;
    uint32_t letter;
} rn_edit;

/* Several edits can give one spelling, as deleting either `o` of `good` does. The next two functions accept the
 * leftmost alone, so that each spelling has exactly one edit. */
static inline bool rn_edit_fits(rn_word word, rn_edit_kind kind, size_t position) {
    if (position == 0)
        return false;
    switch (kind) {
    case RN_SUBSTITUTE:
        return position + 1 < word.length;
    case RN_SWAP:
        return position + 2 < word.length && word.points[position] != word.points[position + 1];
    case RN_DELETE:
        return position + 1 < word.length && (position == 1 || word.points[position] != word.points[position - 1]);
    case RN_INSERT:
        return position < word.length;
    default:
        return false;
    }
}

#define RN_NO_LETTER UINT32_MAX

static inline uint32_t rn_edit_redundant_letter(rn_word word, rn_edit_kind kind, size_t position) {
    if (kind == RN_SUBSTITUTE)
        return word.points[position];
    return kind == RN_INSERT && position > 1 ? word.points[position - 1] : RN_NO_LETTER;
}

static inline bool rn_edit_writes_letter(rn_edit_kind kind) {
    return kind == RN_SUBSTITUTE || kind == RN_INSERT;
}

/* Numbers the edits at one position: a substitution and an insertion for each letter, the deletion, and the swap. */
static inline rn_edit_kind rn_edit_kind_of(uint64_t number, uint64_t letters) {
    return number < letters        ? RN_SUBSTITUTE
           : number < 2 * letters  ? RN_INSERT
           : number == 2 * letters ? RN_DELETE
                                   : RN_SWAP;
}

/* Writes the hash of each distinct deletion of an interior character, and returns their number. */
static inline size_t rn_hash_deletions(rn_word string, const uint64_t *multipliers, uint64_t *hashes) {
    if (string.length < 3)
        return 0;
    const uint32_t *points = string.points;
    uint64_t hash = (points[0] + 1) * multipliers[0];
    for (size_t i = 2; i < string.length; i++)
        hash += (points[i] + 1) * multipliers[i - 1];
    size_t count = 0;
    hashes[count++] = hash;
    for (size_t i = 2; i + 1 < string.length; i++) {
        hashes[count] = hash += ((uint64_t)points[i - 1] - points[i]) * multipliers[i - 1];
        count += points[i - 1] != points[i];
    }
    return count;
}

/* Edits `points` in place, which needs room for one more, and returns the new length. */
size_t rn_edit_apply(uint32_t *points, size_t length, rn_edit edit);

#endif
