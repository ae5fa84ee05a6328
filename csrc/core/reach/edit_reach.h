/* The encodings that an attacker can reach with a few insertions, substitutions and deletions anywhere in a text or a
 * pair. An edit to a space joins two words, so these are not a product of independent slots, and they are listed. */
#ifndef RN_EDIT_REACH_H
#define RN_EDIT_REACH_H

#include "core/lexicon/encoder.h"

#define RN_MAX_EDITS 32
/* The listing stops when its encodings and spellings take more than this. */
#define RN_MEMBER_BYTES (1 << 28)
/* The byte that ends each text of a member. It never occurs in UTF-8. */
#define RN_END_OF_PART '\xFF'

typedef struct {
    rn_word alphabet; /* What may be written. */
    size_t edits;
    size_t most_members; /* The listing stops when it has this many. */
} rn_edit_attack;

/* Distinct encodings by rising cost, the clean one first. Start from zeroes, and free it whatever the status. */
typedef struct {
    rn_text_set encodings;
    rn_texts spellings;  /* For each, a way to type it. */
    rn_sizes costs;      /* For each, the fewest edits that reach it. */
    size_t missing_from; /* If a limit stopped the listing, the least cost at which members may be missing; else 0. */
} rn_edit_reach;

rn_status rn_edit_reach_list(rn_edit_reach *reach, const rn_encoder *encoder, rn_text unknown, rn_edit_attack attack,
                             const rn_text *parts, size_t part_count, rn_cancel *cancel);
void rn_edit_reach_free(rn_edit_reach *reach);

#endif
