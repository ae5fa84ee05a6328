/* What an encoder may do to a text before it splits it: undo disguises, and then reduce it to a few characters.
 * The tables are data, and an encoder's file carries its own. */
#ifndef RN_FOLD_H
#define RN_FOLD_H

#include "core/base/parallel.h"
#include "core/text/characters.h"
#include "core/text/texts.h"

#define RN_IMAGE_LENGTH 3
#define RN_NO_POINT UINT32_MAX

/* What is written for a character, padded with RN_NO_POINT. A character with no entry is written as it is. */
typedef struct {
    uint32_t point, image[RN_IMAGE_LENGTH];
} rn_fold_entry;

/* An accent that the language keeps: `mark`, met when `base` was written last, turns that into `composed`. */
typedef struct {
    uint32_t mark, base, composed;
} rn_fold_pair;

/* All three tables are ascending. With an alphabet, the second step keeps its characters, writes each digit as 0,
 * drops apostrophes, and writes a space for everything else. */
typedef struct {
    RN_VECTOR(rn_fold_entry) entries;
    RN_VECTOR(rn_fold_pair) pairs;
    rn_u32s alphabet;
} rn_fold;

/* Copies and checks the tables, which may come from a file. Free the fold whatever the status. */
rn_status rn_fold_init(rn_fold *fold, const rn_fold_entry *entries, size_t entry_count, const rn_fold_pair *pairs,
                       size_t pair_count, rn_text alphabet);
void rn_fold_free(rn_fold *fold);

static inline bool rn_fold_reduces(const rn_fold *fold) {
    return fold && fold->alphabet.length > 0;
}

/* Whether every space stays a space and takes no accent. Reach relies on it, to treat what lies between them apart. */
bool rn_fold_keeps_spaces(const rn_fold *fold, const rn_characters *characters);

/* Whether the fold writes nothing for a character on its own, as for an accent or an invisible one. */
bool rn_fold_drops(const rn_fold *fold, uint32_t point);

rn_fold_entry rn_fold_entry_for(const rn_fold *fold, uint32_t point);

/* The letter that the two make, or RN_NO_POINT. */
uint32_t rn_fold_compose(const rn_fold *fold, uint32_t base, uint32_t mark);

/* Whether a character makes one letter with some base. */
bool rn_fold_is_accent(const rn_fold *fold, uint32_t point);

rn_status rn_fold_text(const rn_fold *fold, rn_text text, rn_bytes *out, rn_cancel *cancel);

#endif
