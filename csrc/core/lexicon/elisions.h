/* Words such as l'amour and qu'il, which a word list holds as two and an attacker respells as one.
 *
 * The string is read as a spelling of an elided word, an apostrophe and a word of the lexicon, so a typo in the
 * apostrophe, or next to it, is undone like any other. */
#ifndef RN_ELISIONS_H
#define RN_ELISIONS_H

#include "core/lexicon/lexicon.h"

/* No longer string is read as any word, with or without an elided one. */
#define RN_LONGEST_READ(longest) ((longest) + RN_LONGEST_ELIDED + 2)

typedef struct {
    uint32_t word;       /* Or RN_NO_WORD. */
    bool is_exact;       /* False for a typo. */
    bool has_usual_head; /* Whether the language elides that word, as French does l, and English does not `it`. */
    size_t elided_length;
    uint32_t elided[RN_LONGEST_ELIDED]; /* What stands before the word, without its apostrophe. */
} rn_read_word;

/* The likeliest reading of a lower-case string as two words. The lexicon must have an orthography. If its surface only
 * reorders, every order of a string gets the same reading. */
rn_read_word rn_read_elision(const rn_lexicon *lexicon, rn_word string);

/* Whether a string that is exactly this elision is read so, though it is also a typo of `source`, or RN_NO_WORD. */
bool rn_beats_typo(const rn_lexicon *lexicon, const rn_read_word *elision, uint32_t source);

#endif
