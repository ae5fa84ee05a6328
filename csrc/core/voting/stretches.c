#include "core/voting/stretches.h"

enum { LONGEST = RN_LONGEST_PIECE, COUNTS = RN_MAX_EDITS + 1 };

/* Above any score, with room to add to it. */
#define FLAGGED (INT64_MAX / 2)

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* `ending` has the score of the stretch of each length, from 0, that ends at the last letter. One that would start
 * before the skeleton does scores as the one that starts with it. */
static inline void extend(int32_t ending[LONGEST + 1], const rn_gains *gains) {
    for (size_t length = LONGEST; length > 0; length--)
        ending[length] = ending[length - 1] + gains->at_length[length - 1];
}

rn_status rn_best_stretch(const rn_piece_votes *votes, rn_text skeleton, int64_t enough, rn_stretch *best,
                          rn_cancel *cancel) {
    int32_t ending[LONGEST + 1] = {0};
    rn_stretch found = {0}, longer = {0}; /* The second is the best that ends here, of those that hold any piece. */
    rn_gains block[RN_PIECE_BLOCK];
    uint32_t state = 0;
    for (size_t position = 0, end = 1, at = 0, count = 0; found.score < enough; end++, at++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, end));
        if (at == count) {
            if (position == skeleton.length)
                break;
            count = rn_next_piece_gains(votes, &state, skeleton, &position, block), at = 0;
        }
        extend(ending, &block[at]);
        longer.score += block[at].at_length[LONGEST - 1];
        longer.start = end >= LONGEST && ending[LONGEST] >= longer.score ? end - LONGEST : longer.start;
        longer.score = larger(longer.score, ending[LONGEST]);
        int32_t top = 0;
        for (size_t length = RN_SHORTEST_PIECE; length < LONGEST; length++)
            top = ending[length] > top ? ending[length] : top;
        if (longer.score > larger(top, found.score)) {
            found = (rn_stretch){longer.score, longer.start, end};
        } else if (top > found.score) {
            size_t length = RN_SHORTEST_PIECE;
            while (ending[length] < top)
                length++;
            found = (rn_stretch){top, length < end ? end - length : 0, end};
        }
    }
    *best = found;
    return RN_OK;
}

static int64_t toll_of(const rn_piece_votes *votes, size_t written) {
    int64_t toll = (int64_t)written * votes->drift;
    for (size_t length = RN_SHORTEST_PIECE; length <= LONGEST; length++)
        toll += (int64_t)(written + length - 1) * votes->harm[length - 1];
    return toll;
}

/* The attacker's best ways to come this far with one number of edits, with no stretch reaching the threshold. A lower
 * running score is always better for what follows, so one way of each kind is kept. FLAGGED is no way. */
typedef struct {
    /* By the letters since the last edit, the last entry for that many or more: the best stretch that has all of them.
     */
    int64_t running[LONGEST + 1];
    /* By the letter, in a ring: the best stretch that ended there, which an edit that starts there carries on. */
    int64_t at_letter[RN_WIDEST_EDIT + 1];
} ways;

/* Takes the ways past one letter that is left alone. Returns the least score of a best stretch that ends there. */
static int64_t pass_letter(ways *way, const rn_gains *gains, const int32_t *ending, const int32_t *best_within,
                           int64_t least) {
    int64_t *running = way->running, lowest = FLAGGED;
    int64_t long_ago = larger(running[LONGEST] + gains->at_length[LONGEST - 1], ending[LONGEST]);
    for (size_t since = LONGEST; since > 0; since--) {
        int64_t score = running[since - 1] + gains->at_length[since - 1];
        score = since == LONGEST ? smaller(score, long_ago) : score;
        int64_t best = larger(score, best_within[since]);
        running[since] = best < least ? score : FLAGGED;
        lowest = smaller(lowest, best);
    }
    running[0] = FLAGGED;
    return lowest < least ? lowest : FLAGGED;
}

/* Adds the way whose last edit ends at this letter. `fewer` has one edit less, and has been taken this far. */
static void end_edit(ways *way, const ways *fewer, size_t letter, size_t spoilt, int64_t toll) {
    int64_t before = FLAGGED;
    for (size_t back = 0; back <= spoilt && back <= letter; back++)
        before = smaller(before, fewer->at_letter[(letter - back) % (RN_WIDEST_EDIT + 1)]);
    way->running[0] = before == FLAGGED ? FLAGGED : larger(before - toll, 0);
    int64_t *here = &way->at_letter[letter % (RN_WIDEST_EDIT + 1)];
    *here = smaller(*here, way->running[0]);
}

static rn_status fewest_edits(const rn_piece_votes *votes, rn_text skeleton, rn_edit_size edit, int64_t least,
                              size_t counts, size_t *fewest, rn_cancel *cancel) {
    ways by_edits[COUNTS];
    for (size_t edits = 0; edits < counts; edits++) {
        for (size_t since = 0; since <= LONGEST; since++)
            by_edits[edits].running[since] = since ? FLAGGED : 0;
        by_edits[edits].at_letter[0] = 0;
    }
    int64_t toll = toll_of(votes, edit.written);
    int32_t ending[LONGEST + 1] = {0}, best_within[LONGEST + 1] = {0};
    uint32_t state = 0;
    size_t letter = 0, alive_at = 0;
    *fewest = 0;
    for (size_t position = 0; position < skeleton.length && *fewest < counts;) {
        RN_TRY(rn_cancel_check_sometimes(cancel, ++letter));
        state = rn_next_piece_state(votes, state, skeleton, &position);
        extend(ending, &votes->gains[state]);
        for (size_t length = 1; length <= LONGEST; length++)
            best_within[length] = (int32_t)larger(best_within[length - 1], ending[length]);
        size_t slot = letter % (RN_WIDEST_EDIT + 1);
        for (size_t edits = *fewest; edits < counts; edits++) {
            ways *way = &by_edits[edits];
            way->at_letter[slot] = pass_letter(way, &votes->gains[state], ending, best_within, least);
            if (edits > *fewest)
                end_edit(way, way - 1, letter, edit.spoilt, toll);
        }
        /* Once no edit can start from the ways with the fewest, they are of no more use. */
        if (by_edits[*fewest].at_letter[slot] < FLAGGED)
            alive_at = letter;
        else if (letter - alive_at > edit.spoilt)
            ++*fewest, alive_at = letter;
    }
    while (*fewest < counts && by_edits[*fewest].at_letter[letter % (RN_WIDEST_EDIT + 1)] == FLAGGED)
        ++*fewest;
    return RN_OK;
}

rn_status rn_stretch_radius(const rn_piece_votes *votes, rn_text skeleton, rn_edit_size edit, int64_t least,
                            int *radius, rn_cancel *cancel) {
    if (edit.spoilt > RN_WIDEST_EDIT || edit.written > RN_WIDEST_EDIT || least > FLAGGED / 2)
        return RN_BAD_ARGUMENT;
    rn_stretch first;
    RN_TRY(rn_best_stretch(votes, skeleton, least, &first, cancel));
    *radius = least <= 0 ? RN_MAX_EDITS : -1;
    if (least <= 0 || first.score < least)
        return RN_OK;
    /* The work grows with the numbers of edits that are followed, and most radii are small. */
    for (size_t counts = 3;; counts = 3 * counts < COUNTS ? 3 * counts : COUNTS) {
        size_t fewest;
        RN_TRY(fewest_edits(votes, skeleton, edit, least, counts, &fewest, cancel));
        *radius = (int)fewest - 1;
        if (fewest < counts || counts == COUNTS)
            return RN_OK;
    }
}
