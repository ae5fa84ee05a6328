/* Decoding the two texts of a pair together, so that a word that they share comes out as one word.
 *
 * A cluster that is in both first blocks gets, at all of its places, the mean of its chances in those blocks. In a
 * later block, so does any cluster that is in the other text's first. Later blocks thus follow and never lead: a typo
 * in one changes no other block of either text, and those past a model's truncation still need not be tried. */
#ifndef RN_PAIRS_H
#define RN_PAIRS_H

#include "core/decoding/decode.h"

/* One cluster's places in each first block, and the sum of their chances. */
typedef struct {
    uint32_t cluster;
    size_t places[2];
    rn_chances total;
} rn_evidence;

/* One thread's work. Set both halves as rn_decoding asks, and zero the rest. */
typedef struct {
    rn_decoding halves[2];
    size_t first_block_ends[2];
    RN_VECTOR(rn_evidence) evidence;
    rn_sizes slots; /* Open addressing, by cluster: an index into `evidence` plus one, or zero. */
} rn_pair_decoding;

void rn_pair_decoding_free(rn_pair_decoding *pair);

/* Weighs both first blocks. `without` is NULL, or two texts of the corpus whose counts are left out; either may be
 * empty. */
rn_status rn_weigh_pair(rn_pair_decoding *pair, const rn_text encodings[2], const rn_text *without, rn_cancel *cancel);

/* Appends half 0 or 1 of the pair that was weighed last, decoded. Call it once for each. */
rn_status rn_write_half(rn_pair_decoding *pair, size_t half, rn_text encoding, rn_bytes *out, rn_cancel *cancel);

#endif
