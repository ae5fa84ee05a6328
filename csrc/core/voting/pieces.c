#include "core/voting/pieces.h"

/* A gibibyte, or nine million states for English. */
#define MOST_TRANSITIONS ((size_t)1 << 28)

static size_t letters_before(const rn_piece_votes *votes, uint32_t letter) {
    size_t low = 0, high = votes->letters.length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (votes->letters.items[middle] < letter)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t rn_piece_column(const rn_piece_votes *votes, uint32_t letter) {
    size_t place = letters_before(votes, letter);
    return place < votes->letters.length && votes->letters.items[place] == letter ? place + 1 : 0;
}

static rn_status note_letters(rn_piece_votes *votes, rn_text piece) {
    rn_u32s *letters = &votes->letters;
    size_t length = 0;
    for (size_t position = 0; position < piece.length; length++) {
        uint32_t letter = rn_utf8_read(piece, &position);
        if (rn_piece_column(votes, letter))
            continue;
        if (letters->length == UINT8_MAX)
            return RN_BAD_VOTES;
        size_t place = letters_before(votes, letter);
        RN_TRY(RN_PUSH(letters, letter));
        memmove(letters->items + place + 1, letters->items + place, (letters->length - 1 - place) * sizeof letter);
        letters->items[place] = letter;
    }
    return length < RN_SHORTEST_PIECE || length > RN_LONGEST_PIECE ? RN_BAD_VOTES : RN_OK;
}

static rn_status add_state(rn_piece_votes *votes, size_t length) {
    size_t columns = votes->letters.length + 1;
    if (votes->next.length + columns > MOST_TRANSITIONS)
        return RN_BAD_VOTES;
    RN_TRY(RN_RESERVE(&votes->next, columns));
    memset(votes->next.items + votes->next.length, 0, columns * sizeof *votes->next.items);
    votes->next.length += columns;
    return RN_PUSH(&votes->states, ((rn_piece_state){.length = (uint8_t)length}));
}

static rn_status add_piece(rn_piece_votes *votes, rn_text piece, uint32_t number) {
    uint32_t state = 0;
    for (size_t position = 0, length = 1; position < piece.length; length++) {
        size_t cell = state * (votes->letters.length + 1) + rn_piece_column(votes, rn_utf8_read(piece, &position));
        if (!votes->next.items[cell]) {
            votes->next.items[cell] = (uint32_t)votes->states.length;
            RN_TRY(add_state(votes, length));
        }
        state = votes->next.items[cell];
    }
    if (votes->states.items[state].piece)
        return RN_BAD_VOTES;
    votes->states.items[state].piece = number;
    return RN_OK;
}

/* Fills in a state's gains and its missing transitions from those of its `shorter`, which is complete. */
static void complete(rn_piece_votes *votes, size_t index, const int16_t *weights) {
    rn_piece_state state = votes->states.items[index];
    int32_t vote = state.piece ? weights[state.piece - 1] : 0;
    votes->gains[index] = votes->gains[state.shorter];
    for (size_t length = state.length; length <= RN_LONGEST_PIECE; length++)
        votes->gains[index].at_length[length - 1] += vote;
    if (-vote > votes->harm[state.length - 1])
        votes->harm[state.length - 1] = -vote;
    size_t columns = votes->letters.length + 1;
    uint32_t *row = votes->next.items + index * columns, *fallback = votes->next.items + state.shorter * columns;
    for (size_t column = 0; column < columns; column++) {
        if (row[column])
            votes->states.items[row[column]].shorter = fallback[column];
        else
            row[column] = fallback[column];
    }
}

rn_status rn_piece_votes_init(rn_piece_votes *votes, const rn_text *pieces, const int16_t *weights, size_t count,
                              size_t drift, rn_cancel *cancel) {
    memset(votes, 0, sizeof *votes);
    if (drift > INT16_MAX || count > MOST_TRANSITIONS)
        return RN_BAD_VOTES;
    votes->drift = (int32_t)drift;
    for (size_t i = 0; i < count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        RN_TRY(note_letters(votes, pieces[i]));
    }
    for (uint32_t letter = 0; letter < 0x80; letter++)
        votes->ascii[letter] = (uint8_t)rn_piece_column(votes, letter);
    RN_TRY(add_state(votes, 0));
    for (size_t i = 0; i < count; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        RN_TRY(add_piece(votes, pieces[i], (uint32_t)i + 1));
    }
    if (!(votes->gains = rn_allocate(votes->states.length, sizeof *votes->gains)))
        return RN_NO_MEMORY;
    for (size_t i = 0; i < RN_LONGEST_PIECE; i++)
        votes->gains[0].at_length[i] = -votes->drift;
    for (size_t length = 1; length <= RN_LONGEST_PIECE; length++) {
        for (size_t index = 0; index < votes->states.length; index++) {
            RN_TRY(rn_cancel_check_sometimes(cancel, index));
            if (votes->states.items[index].length == length)
                complete(votes, index, weights);
        }
    }
    return RN_OK;
}

void rn_piece_votes_free(rn_piece_votes *votes) {
    free(votes->letters.items);
    free(votes->states.items);
    free(votes->next.items);
    free(votes->gains);
    memset(votes, 0, sizeof *votes);
}

/* The tables outgrow the cache, and each step waits for the one before. So several lanes walk the block at once. A
 * state depends only on the last RN_LONGEST_PIECE letters, so a lane that starts from any state is right after that
 * many. The lane before it runs on as far, and writes over its first states. */
size_t rn_next_piece_gains(const rn_piece_votes *votes, uint32_t *state, rn_text skeleton, size_t *position,
                           rn_gains gains[RN_PIECE_BLOCK]) {
    enum { LANES = 8, ROOM = RN_PIECE_BLOCK + LANES + RN_LONGEST_PIECE };
    uint8_t columns[ROOM] = {0};
    uint32_t states[ROOM], lanes[LANES] = {*state};
    size_t count = 0, width = votes->letters.length + 1;
    while (count < RN_PIECE_BLOCK && *position < skeleton.length)
        columns[count++] = (uint8_t)rn_read_piece_column(votes, skeleton, position);
    size_t stride = count / LANES + 1;
    for (size_t step = 0; step < stride + RN_LONGEST_PIECE; step++) {
        for (size_t lane = 0, at = step; lane < LANES; lane++, at += stride)
            states[at] = lanes[lane] = votes->next.items[lanes[lane] * width + columns[at]];
    }
    for (size_t i = 0; i < count; i++)
        gains[i] = votes->gains[ *state = states[i]];
    return count;
}

rn_status rn_find_pieces(const rn_piece_votes *votes, rn_text skeleton, rn_u32s *found, rn_cancel *cancel) {
    const rn_piece_state *states = votes->states.items;
    uint32_t state = 0;
    for (size_t position = 0, step = 0; position < skeleton.length; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(RN_RESERVE(found, RN_LONGEST_PIECE));
        uint32_t *row = memset(found->items + found->length, 0, RN_LONGEST_PIECE * sizeof *row);
        found->length += RN_LONGEST_PIECE;
        state = rn_next_piece_state(votes, state, skeleton, &position);
        for (uint32_t end = state; end; end = states[end].shorter)
            row[states[end].length - 1] = states[end].piece;
    }
    return RN_OK;
}
