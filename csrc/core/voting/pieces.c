#include "core/voting/pieces.h"

rn_status rn_piece_votes_init(rn_piece_votes *votes, const rn_text *pieces, const uint16_t *weights, size_t count,
                              rn_cancel *cancel) {
    *votes = (rn_piece_votes){.shortest = RN_LONGEST_PIECE};
    if (count == SIZE_MAX || !(votes->votes = rn_allocate(count + 1, sizeof *weights)))
        return RN_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        size_t index, letters = 0;
        for (size_t position = 0; position < pieces[i].length; letters++)
            rn_utf8_read(pieces[i], &position);
        RN_TRY(rn_text_set_add(&votes->pieces, pieces[i], &index));
        if (index != i || letters < RN_SHORTEST_PIECE || letters > RN_LONGEST_PIECE)
            return RN_BAD_VOTES;
        votes->votes[i + 1] = weights[i];
        votes->shortest = letters < votes->shortest ? letters : votes->shortest;
        votes->longest = letters > votes->longest ? letters : votes->longest;
    }
    return RN_OK;
}

void rn_piece_votes_free(rn_piece_votes *votes) {
    rn_text_set_free(&votes->pieces);
    free(votes->votes);
    memset(votes, 0, sizeof *votes);
}

rn_status rn_count_pieces(const rn_piece_votes *votes, rn_text skeleton, rn_piece_grid *grid, int64_t *total,
                          rn_cancel *cancel) {
    grid->length = 0;
    *total = 0;
    for (size_t start = 0, step = 0; start < skeleton.length; rn_utf8_read(skeleton, &start), step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(RN_RESERVE(grid, RN_LONGEST_PIECE));
        uint16_t *row = memset(grid->items + grid->length, 0, RN_LONGEST_PIECE * sizeof *row);
        grid->length += RN_LONGEST_PIECE;
        for (size_t end = start, letters = 1; end < skeleton.length && letters <= votes->longest; letters++) {
            rn_utf8_read(skeleton, &end);
            if (letters >= votes->shortest)
                row[letters - 1] = votes->votes[rn_text_set_find(&votes->pieces, rn_slice(skeleton, start, end))];
            *total += row[letters - 1];
        }
    }
    return RN_OK;
}

/* The votes of the pieces that start at one letter, and have at least so many. */
static int64_t votes_from(const rn_piece_grid *grid, size_t start, size_t letters) {
    int64_t sum = 0;
    for (; letters <= RN_LONGEST_PIECE; letters++)
        sum += grid->items[start * RN_LONGEST_PIECE + letters - 1];
    return sum;
}

rn_status rn_piece_radius(const rn_piece_grid *grid, size_t width, int64_t slack, size_t *radius, rn_cancel *cancel) {
    if (width < 1 || width > RN_WIDEST_EDIT || slack < 0)
        return RN_BAD_ARGUMENT;
    /* No piece is touched by two edits that are this far apart. */
    enum { APART = RN_LONGEST_PIECE + RN_WIDEST_EDIT };
    /* By the number of edits: the greatest loss if the last is at each recent letter, and if it is further back. */
    int64_t recent[APART][RN_MAX_EDITS + 1] = {{0}}, earlier[RN_MAX_EDITS + 1] = {0};
    size_t count = grid->length / RN_LONGEST_PIECE;
    *radius = RN_MAX_EDITS;
    for (size_t place = 0; place < count; place++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, place));
        /* What an edit here destroys that one `back` letters before it has not: the pieces that start after that. */
        int64_t fresh[APART + 1] = {0};
        for (size_t back = 1; back <= APART; back++) {
            fresh[back] = fresh[back - 1];
            size_t start = place + width - back;
            if (back <= place + width && start < count)
                fresh[back] += votes_from(grid, start, start < place ? place - start + 1 : 1);
        }
        int64_t *here = recent[place % APART];
        for (size_t edits = 0; edits <= *radius; edits++)
            earlier[edits] = here[edits] > earlier[edits] ? here[edits] : earlier[edits];
        for (size_t edits = 1; edits <= *radius; edits++) {
            here[edits] = earlier[edits - 1] + fresh[APART];
            for (size_t back = 1; back < APART && back <= place; back++) {
                int64_t loss = recent[(place - back) % APART][edits - 1] + fresh[back];
                here[edits] = loss > here[edits] ? loss : here[edits];
            }
            if (here[edits] > slack)
                *radius = edits - 1;
        }
    }
    return RN_OK;
}
