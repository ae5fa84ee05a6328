/* The ranked words, and the owner of any string. It never changes once made, so threads may share it. */
#ifndef RN_LEXICON_H
#define RN_LEXICON_H

#include "core/surfaces/surface.h"
#include "core/text/orthography.h"

#define RN_MAX_WORD_LENGTH 128
#define RN_MAX_WORDS 10000000
#define RN_NO_WORD UINT32_MAX

/* A word's number is its rank: 0 is the heaviest, and code points break ties. */
typedef struct {
    const rn_surface *surface;         /* Borrowed. */
    const rn_orthography *orthography; /* Borrowed, or NULL. Set it after rn_lexicon_init, before any look-up. */
    uint32_t count;
    size_t longest;
    double *weights;
    rn_bytes text; /* Each word, followed by a line break. */
    uint32_t *text_starts;
    uint32_t *points;
    uint32_t *point_starts;

    uint64_t multipliers[RN_MAX_WORD_LENGTH + 2]; /* For rn_word_hash: one for each position. */

    /* Both tables hold 8 bits of a hash above a word's number. A hit is checked by comparing the strings. */
    uint32_t *exact; /* Open addressing. */
    unsigned exact_bits;
    uint32_t *near; /* In buckets, each in order of rank. A word is filed under keys that it shares with its typos. */
    uint32_t *near_starts;
    unsigned near_bits;
} rn_lexicon;

/* Checks everything, so the arguments may come from a file. `text` is laid out as in the struct.
 * Free the lexicon whatever the status. */
rn_status rn_lexicon_init(rn_lexicon *lexicon, const rn_surface *surface, rn_text text, const double *weights,
                          size_t count, rn_cancel *cancel);
void rn_lexicon_free(rn_lexicon *lexicon);

static inline rn_word rn_lexicon_word(const rn_lexicon *lexicon, uint32_t word) {
    uint32_t start = lexicon->point_starts[word];
    return (rn_word){lexicon->points + start, lexicon->point_starts[word + 1] - start};
}

static inline rn_text rn_lexicon_text(const rn_lexicon *lexicon, uint32_t word) {
    uint32_t start = lexicon->text_starts[word];
    return (rn_text){lexicon->text.items + start, lexicon->text_starts[word + 1] - start - 1};
}

/* These take a lower-cased string of any length, and return RN_NO_WORD if there is no such word. A string that is
 * longer than every word by two or more is not read. */
uint32_t rn_lexicon_find(const rn_lexicon *lexicon, rn_word string);
/* The best-ranked word, from rank `from` on, that has the string among its spellings. */
uint32_t rn_lexicon_source(const rn_lexicon *lexicon, rn_word string, uint32_t from);

static inline uint32_t rn_lexicon_owner(const rn_lexicon *lexicon, rn_word string) {
    uint32_t word = rn_lexicon_find(lexicon, string);
    return word != RN_NO_WORD ? word : rn_lexicon_source(lexicon, string, 0);
}

#endif
