/* Scores that are sums of one vote for each word, and how many changed words a decision survives.
 *
 * A word is whatever lies between spaces, as it is to the attacker. It votes as its key does: its letters in lower
 * case, and its digits. A key that is not in the table votes zero. Votes are integers, so sums and ties are exact.
 */
#ifndef RN_WORD_VOTES_H
#define RN_WORD_VOTES_H

#include "core/base/parallel.h"
#include "core/text/characters.h"
#include "core/text/texts.h"

#define RN_MAX_VOTED_CLASSES 128
#define RN_MAX_WORD_EDITS 1000

typedef struct {
    rn_characters characters;
    rn_text_set keys;
    size_t classes, longest; /* The longest key, in bytes. */
    int16_t *votes;          /* A row of zeroes, and then a row for each key. */
    int64_t *biases;
    /* For each winner and rival: the most that a word, or a word of one character, takes from the margin. */
    int32_t *harm, *lone_harm;
    rn_u32s alphabet; /* The characters of the keys. */
    char ascii[128];  /* Each character in a key, or ' ' if it ends a word, or 0 if it is dropped. */
} rn_word_votes;

/* A text as it was read, with room to work. Start from zeroes, and use it again at will. */
typedef struct {
    rn_texts keys;
    rn_u32s rows;  /* Of each word, in `votes`. */
    rn_sizes gaps; /* How many spaces stand before each word, and after the last. */
    int64_t scores[RN_MAX_VOTED_CLASSES];
    size_t winner; /* The first of the highest scores. */
    RN_VECTOR(int32_t) work;
} rn_ballot;

/* Copies and checks the tables, which may come from a file. Free the votes whatever the status. */
rn_status rn_word_votes_init(rn_word_votes *votes, const rn_character_run *runs, size_t run_count, const rn_text *keys,
                             size_t key_count, const int16_t *rows, const int64_t *biases, size_t classes,
                             rn_cancel *cancel);
void rn_word_votes_free(rn_word_votes *votes);

static inline uint32_t rn_row_of(const rn_word_votes *votes, rn_text key) {
    return key.length > votes->longest ? 0 : (uint32_t)rn_text_set_find(&votes->keys, key);
}

/* What a row adds to the winner's margin over the rival. */
static inline int32_t rn_gain(const rn_word_votes *votes, uint32_t row, size_t winner, size_t rival) {
    const int16_t *vote = votes->votes + row * votes->classes;
    return vote[winner] - vote[rival];
}

/* How much of its margin the winner can lose, and still win. A tie goes to the earlier class. */
static inline int64_t rn_slack(const rn_ballot *ballot, size_t rival) {
    return ballot->scores[ballot->winner] - ballot->scores[rival] - (rival < ballot->winner);
}

rn_status rn_count_votes(const rn_word_votes *votes, rn_text text, rn_ballot *ballot, rn_cancel *cancel);
void rn_ballot_free(rn_ballot *ballot);

/* Exactly the most words, up to RN_MAX_WORD_EDITS, that can be inserted, deleted or replaced with no other winner. */
rn_status rn_word_radius(const rn_word_votes *votes, rn_ballot *ballot, size_t *radius, rn_cancel *cancel);

#endif
