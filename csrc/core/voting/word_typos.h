/* How many edits of characters a decision by the votes of words survives.
 *
 * The spaces that the attacker leaves alone cut the text into stretches, whose votes add up. A stretch with one edit is
 * a word, two words and the space between them, or empty, and every outcome of that edit is looked up. A stretch with
 * more is bounded: all of its words are lost, each of its spaces takes an edit to remove, and every other edit may
 * write a space, and so one more word, each as harmful as a word can be.
 */
#ifndef RN_WORD_TYPOS_H
#define RN_WORD_TYPOS_H

#include "core/reach/edit_reach.h"
#include "core/voting/words.h"

/* Fills `ballot->work`. For each word it has two rows, with an entry for each rival: the most that the margin loses by
 * one edit of the word, and by one that joins it to the word before. */
rn_status rn_typo_losses(const rn_word_votes *votes, rn_ballot *ballot, rn_cancel *cancel);

/* A number of edits, up to RN_MAX_EDITS, that cannot give another winner. It is zero only if one edit can. */
rn_status rn_typo_radius(const rn_word_votes *votes, rn_ballot *ballot, size_t *radius, rn_cancel *cancel);

#endif
