/* From a text to the words of its skeleton.
 *
 * The search reads nothing but the skeleton, so however it errs, texts with one skeleton get one answer.
 * A first pass takes every word as it is spelt. A second reads the doubtful stretches again, allowing one typo a word.
 */
#ifndef RN_FIND_WORDS_H
#define RN_FIND_WORDS_H

#include "core/decoding/lattice.h"

/* A doubtful stretch, and the range of the words that the second pass found in it. */
typedef struct {
    rn_stretch part;
    size_t first, count;
} rn_repair;

/* Both passes over one text. They change no result, and save most of the work on a text that differs in one place.
 * Start from zeroes. Threads can share it once it is made. */
typedef struct {
    rn_trace draft;
    rn_findings found;
    RN_VECTOR(rn_repair) repairs;
} rn_known_text;

/* One thread's working memory. Start from zeroes, and use it again at will. */
typedef struct {
    const rn_known_text *known; /* Borrowed, or NULL. */
    rn_letters skeleton;
    rn_findings draft, found; /* Before and after typos are repaired. */
    rn_lattice lattice;
} rn_word_search;

/* Sets `search->skeleton` and `search->found` for the text. */
rn_status rn_find_words(const rn_finder *finder, rn_text text, rn_word_search *search, rn_cancel *cancel);
void rn_word_search_free(rn_word_search *search);

/* Free it whatever the status. */
rn_status rn_know_text(const rn_finder *finder, rn_text text, rn_known_text *known, rn_cancel *cancel);
void rn_known_text_free(rn_known_text *known);

#endif
