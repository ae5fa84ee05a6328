/* The search for the cheapest words that have a given skeleton: Viterbi's, with a beam.
 *
 * Runs collapse across spaces, so a word may start on the last letter of the word before (`not to` is `noto`).
 * The search reads nothing but the skeleton, so however it errs, texts with one skeleton get one answer. Time is linear
 * in the letters, and the lattice is of a fixed size.
 *
 * A first pass takes every word as it is spelt. A second reads the doubtful stretches again, allowing one typo a word.
 */
#ifndef RN_FIND_WORDS_H
#define RN_FIND_WORDS_H

#include "core/decoding/finder.h"

/* A word, and the letters of the skeleton that it was found in. */
typedef struct {
    const rn_candidate *entry;
    int32_t cost; /* After the word before. */
    size_t start, end;
} rn_finding;

typedef RN_VECTOR(rn_finding) rn_findings;

/* One thread's working memory. Start from zeroes, and use it again at will. */
typedef struct {
    rn_letters skeleton;
    rn_findings draft, found; /* Before and after typos are repaired. */
    RN_VECTOR(struct rn_reading) readings;
    RN_VECTOR(struct rn_cell) cells;
} rn_word_search;

/* Sets `search->skeleton` and `search->found` for the text. */
rn_status rn_find_words(const rn_finder *finder, rn_text text, rn_word_search *search, rn_cancel *cancel);
void rn_word_search_free(rn_word_search *search);

#endif
