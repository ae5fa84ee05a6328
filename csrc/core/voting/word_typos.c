#include "core/voting/word_typos.h"

#define IMPOSSIBLE (INT64_MIN / 2)

typedef struct {
    const rn_word_votes *votes;
    size_t winner;
    char *spelling;  /* Room for the longest key. */
    uint32_t old[2]; /* The rows of the words that are being edited. */
    int32_t *losses; /* For each rival. */
} typo_search;

/* The old words become those of these rows. */
static void note(const typo_search *search, uint32_t first, uint32_t second) {
    for (size_t rival = 0; rival < search->votes->classes; rival++) {
        int32_t loss = rn_gain(search->votes, search->old[0], search->winner, rival) +
                       rn_gain(search->votes, search->old[1], search->winner, rival) -
                       rn_gain(search->votes, first, search->winner, rival) -
                       rn_gain(search->votes, second, search->winner, rival);
        search->losses[rival] = loss > search->losses[rival] ? loss : search->losses[rival];
    }
}

static void note_word(const typo_search *search, rn_text head, rn_text middle, rn_text tail) {
    size_t length = head.length + middle.length + tail.length;
    if (length > search->votes->longest)
        return;
    memcpy(search->spelling, head.bytes, head.length);
    memcpy(search->spelling + head.length, middle.bytes, middle.length);
    memcpy(search->spelling + head.length + middle.length, tail.bytes, tail.length);
    uint32_t row = rn_row_of(search->votes, (rn_text){search->spelling, length});
    if (row)
        note(search, row, 0);
}

/* Every word of the table that is the head, at most one character, and the tail. */
static void note_words(const typo_search *search, rn_text head, rn_text tail) {
    if (head.length + tail.length > search->votes->longest)
        return;
    char letter[RN_UTF8_MAX] = {0};
    note_word(search, head, (rn_text){letter, 0}, tail);
    for (size_t i = 0; i < search->votes->alphabet.length; i++)
        note_word(search, head, (rn_text){letter, rn_utf8_write(search->votes->alphabet.items[i], letter)}, tail);
}

/* An edit of a word is an edit of its key, or none: a character that is dropped can only be added to or replaced. */
static rn_status note_typos(const typo_search *search, rn_text key, rn_cancel *cancel) {
    note(search, 0, 0);
    for (size_t place = 0, step = 0;; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        rn_text head = rn_slice(key, 0, place), tail = rn_slice(key, place, key.length);
        uint32_t head_row = rn_row_of(search->votes, head);
        note_words(search, head, tail);
        note(search, head_row, rn_row_of(search->votes, tail));
        if (place == key.length)
            return RN_OK;
        rn_utf8_read(key, &place);
        tail = rn_slice(key, place, key.length);
        note_words(search, head, tail);
        note(search, head_row, rn_row_of(search->votes, tail));
    }
}

static rn_status find_losses(typo_search *search, const rn_ballot *ballot, rn_cancel *cancel) {
    size_t classes = search->votes->classes;
    for (size_t i = 0; i < ballot->rows.length; i++) {
        RN_TRY(rn_cancel_check(cancel));
        search->losses = ballot->work.items + 2 * i * classes;
        memset(search->losses, 0, 2 * classes * sizeof *search->losses);
        search->old[0] = ballot->rows.items[i];
        search->old[1] = 0;
        RN_TRY(note_typos(search, rn_texts_get(&ballot->keys, i), cancel));
        if (i > 0 && ballot->gaps.items[i] == 1) {
            search->losses += classes;
            search->old[1] = ballot->rows.items[i - 1];
            note(search, 0, 0);
            note_words(search, rn_texts_get(&ballot->keys, i - 1), rn_texts_get(&ballot->keys, i));
        }
    }
    return RN_OK;
}

rn_status rn_typo_losses(const rn_word_votes *votes, rn_ballot *ballot, rn_cancel *cancel) {
    if (ballot->rows.length > SIZE_MAX / (2 * votes->classes))
        return RN_TOO_LARGE;
    ballot->work.length = 0;
    RN_TRY(RN_RESERVE(&ballot->work, 2 * votes->classes * ballot->rows.length));
    ballot->work.length = 2 * votes->classes * ballot->rows.length;
    typo_search search = {.votes = votes, .winner = ballot->winner, .spelling = rn_allocate(votes->longest + 1, 1)};
    rn_status status = search.spelling ? find_losses(&search, ballot, cancel) : RN_NO_MEMORY;
    free(search.spelling);
    return status;
}

/* The most that the margin can lose in the words so far, by the number of edits. */
typedef struct {
    int64_t closed[RN_MAX_EDITS + 1];
    /* While the last word's stretch may go on, and has had no edit, one, or more. */
    int64_t open[3][RN_MAX_EDITS + 1];
} worst_losses;

static void raise_to(int64_t *loss, int64_t candidate) {
    *loss = candidate > *loss ? candidate : *loss;
}

static rn_status losses_in_words(const rn_word_votes *votes, const rn_ballot *ballot, size_t rival, size_t most,
                                 worst_losses *now, rn_cancel *cancel) {
    int64_t harm = votes->harm[ballot->winner * votes->classes + rival];
    memset(now, 0, sizeof *now);
    worst_losses last = *now, before_last;
    for (size_t i = 0; i < ballot->rows.length; i++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, i));
        before_last = last;
        last = *now;
        int64_t gain = rn_gain(votes, ballot->rows.items[i], ballot->winner, rival);
        const int32_t *losses = ballot->work.items + 2 * i * votes->classes + rival;
        size_t gap = ballot->gaps.items[i];
        for (size_t edits = 0; edits <= most; edits++) {
            now->open[0][edits] = last.closed[edits] + gain + harm;
            now->open[1][edits] = now->open[2][edits] = IMPOSSIBLE;
            if (edits == 0)
                continue;
            for (size_t had = 0; had < 3; had++) {
                if (i > 0 && gap <= edits)
                    raise_to(&now->open[had + gap < 2 ? 1 : 2][edits], last.open[had][edits - gap] + gain);
                raise_to(&now->open[had ? 2 : 1][edits], now->open[had][edits - 1] + harm);
            }
            raise_to(&now->closed[edits], last.closed[edits - 1] + losses[0]);
            raise_to(&now->closed[edits], before_last.closed[edits - 1] + losses[votes->classes]);
            raise_to(&now->closed[edits], now->open[2][edits]);
        }
    }
    return RN_OK;
}

/* Whether a stretch can hold no word: between two spaces, or between a space and an end. */
static bool has_room(const rn_ballot *ballot) {
    const rn_sizes *gaps = &ballot->gaps;
    for (size_t i = 0; i < gaps->length; i++)
        if (gaps->items[i] > (size_t)(i > 0 && i + 1 < gaps->length))
            return true;
    return ballot->rows.length == 0;
}

/* One edit writes a word of one character there. A stretch with more edits holds fewer words than edits. */
static int64_t loss_between_words(const rn_word_votes *votes, size_t winner, size_t rival, size_t edits) {
    int64_t loss = (int64_t)edits * votes->lone_harm[winner * votes->classes + rival];
    raise_to(&loss, ((int64_t)edits - 1) * votes->harm[winner * votes->classes + rival]);
    return loss;
}

rn_status rn_typo_radius(const rn_word_votes *votes, rn_ballot *ballot, size_t *radius, rn_cancel *cancel) {
    RN_TRY(rn_typo_losses(votes, ballot, cancel));
    bool room = has_room(ballot);
    *radius = RN_MAX_EDITS;
    for (size_t rival = 0; rival < votes->classes; rival++) {
        if (rival == ballot->winner)
            continue;
        worst_losses worst;
        RN_TRY(losses_in_words(votes, ballot, rival, *radius, &worst, cancel));
        for (size_t edits = 1; edits <= *radius; edits++)
            for (size_t between = 0; between <= (room ? edits : 0); between++)
                if (worst.closed[edits - between] + loss_between_words(votes, ballot->winner, rival, between) >
                    rn_slack(ballot, rival))
                    *radius = edits - 1;
    }
    return RN_OK;
}
