/* A table of votes for short pieces of a skeleton, as an Aho-Corasick automaton: one step for each letter gives the
 * votes of all the pieces that end there. stretches.h makes a score of them.
 */
#ifndef RN_PIECE_VOTES_H
#define RN_PIECE_VOTES_H

#include "core/base/parallel.h"
#include "core/text/texts.h"

/* In letters. A piece of one letter could merge with its like when an edit removes what stood between them. */
#define RN_SHORTEST_PIECE 2
#define RN_LONGEST_PIECE 8

/* For each length from 1: what a stretch that grows to that length gains by its last letter. That is the votes of the
 * pieces that end there and are no longer, less the drift. The last entry holds for all longer stretches too. */
typedef struct {
    int32_t at_length[RN_LONGEST_PIECE];
} rn_gains;

/* A state is the longest end of the letters read that starts some piece. State 0 is the empty one. */
typedef struct {
    uint32_t piece;   /* Counted from 1, or 0 if the state is only the start of one. */
    uint32_t shorter; /* The longest state that this one ends in. */
    uint8_t length;
} rn_piece_state;

typedef struct {
    rn_u32s letters;    /* Those of the pieces, ascending. Column 0 of `next` is for any other letter. */
    uint8_t ascii[128]; /* The columns of these letters. */
    RN_VECTOR(rn_piece_state) states;
    rn_u32s next; /* A row for each state. */
    rn_gains *gains;
    int32_t drift;
    int32_t harm[RN_LONGEST_PIECE]; /* For each length from 1: the most that one piece takes from a score. */
} rn_piece_votes;

/* Copies and checks the tables, which may come from a file. Free the votes whatever the status. */
rn_status rn_piece_votes_init(rn_piece_votes *votes, const rn_text *pieces, const int16_t *weights, size_t count,
                              size_t drift, rn_cancel *cancel);
void rn_piece_votes_free(rn_piece_votes *votes);

size_t rn_piece_column(const rn_piece_votes *votes, uint32_t letter);

static inline size_t rn_read_piece_column(const rn_piece_votes *votes, rn_text skeleton, size_t *position) {
    uint32_t letter = rn_utf8_read(skeleton, position);
    return letter < 0x80 ? votes->ascii[letter] : rn_piece_column(votes, letter);
}

/* Reads the letter at *position, and gives the state after it. */
static inline uint32_t rn_next_piece_state(const rn_piece_votes *votes, uint32_t state, rn_text skeleton,
                                           size_t *position) {
    return votes->next.items[state * (votes->letters.length + 1) + rn_read_piece_column(votes, skeleton, position)];
}

#define RN_PIECE_BLOCK 256

/* The same for up to RN_PIECE_BLOCK letters, and faster. It writes the gains after each, and returns how many. */
size_t rn_next_piece_gains(const rn_piece_votes *votes, uint32_t *state, rn_text skeleton, size_t *position,
                           rn_gains gains[RN_PIECE_BLOCK]);

/* Appends RN_LONGEST_PIECE numbers for each letter: the piece of each length that ends there, from 1, or else 0. */
rn_status rn_find_pieces(const rn_piece_votes *votes, rn_text skeleton, rn_u32s *found, rn_cancel *cancel);

#endif
