/* Stochastic gradient descent on the votes of pieces. Nothing here can make a certificate false.
 *
 * The loss is logistic, on a soft maximum over all of a text's stretches: the logarithm of the sum of their
 * exponentials. One pass forwards and one backwards give each piece's share of that sum, which is its gradient.
 */
#ifndef RN_FIT_STRETCHES_H
#define RN_FIT_STRETCHES_H

#include "core/voting/pieces.h"

/* Piece 0 is none. A piece without its first letter is a piece too, unless that would be too short. */
typedef struct {
    const uint32_t *shorter; /* For each piece, that one. */
    const uint8_t *lengths;
    size_t piece_count;
    const uint32_t *longest; /* For each letter of the texts, laid end to end: the longest piece that ends there. */
    size_t letter_count;
} rn_piece_corpus;

typedef struct {
    uint32_t start, end; /* Its letters. */
    float target;        /* The chance that it should be flagged. */
    uint32_t edits;      /* It first loses this many letters, each where the most votes rest. */
} rn_fit_row;

/* A vote, or for piece 0 the threshold. */
typedef struct {
    float value, rate;
    float squares; /* The sum of its gradients' squares, as in Adagrad. It must be above zero. */
} rn_fit_vote;

typedef struct {
    float drift;
    float lowest, highest; /* Of a vote. */
    float toll;            /* What a stretch pays to cross an edit. */
} rn_fit_settings;

/* One step for each row, in order. It checks the corpus and the rows. */
rn_status rn_fit_stretches(const rn_piece_corpus *corpus, const rn_fit_row *rows, size_t row_count,
                           rn_fit_settings settings, rn_fit_vote *votes, rn_cancel *cancel);

#endif
