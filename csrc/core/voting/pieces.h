/* One-sided votes: each short piece of a skeleton adds to one score, wherever it stands, and none takes from it.
 *
 * So added text cannot lower the score, and an edit can only destroy the pieces that it falls in. The worst few edits
 * are the points on a line that touch the heaviest pieces.
 */
#ifndef RN_PIECE_VOTES_H
#define RN_PIECE_VOTES_H

#include "core/reach/edit_reach.h"

/* In letters. A piece of one letter could merge with its like when an edit removes what stood between them. */
#define RN_SHORTEST_PIECE 2
#define RN_LONGEST_PIECE 8
#define RN_WIDEST_EDIT 4

typedef struct {
    rn_text_set pieces;
    uint16_t *votes; /* A zero, and then each piece's. */
    size_t shortest, longest;
} rn_piece_votes;

/* For each letter of a skeleton, the vote of the piece of each length that starts there: RN_LONGEST_PIECE of them. */
typedef RN_VECTOR(uint16_t) rn_piece_grid;

/* Copies and checks the tables, which may come from a file. Free the votes whatever the status. */
rn_status rn_piece_votes_init(rn_piece_votes *votes, const rn_text *pieces, const uint16_t *weights, size_t count,
                              rn_cancel *cancel);
void rn_piece_votes_free(rn_piece_votes *votes);

/* Replaces the contents of `grid`, and gives their sum. */
rn_status rn_count_pieces(const rn_piece_votes *votes, rn_text skeleton, rn_piece_grid *grid, int64_t *total,
                          rn_cancel *cancel);

/* The most edits, up to RN_MAX_EDITS, that cannot destroy more than `slack`, if each spoils at most `width` letters in
 * a row. `slack` is zero or more. */
rn_status rn_piece_radius(const rn_piece_grid *grid, size_t width, int64_t slack, size_t *radius, rn_cancel *cancel);

#endif
