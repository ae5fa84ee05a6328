/* The word finder's tables. It decodes a skeleton: it finds the words again, and puts spaces and punctuation between
 * them. A cost is a negative logarithm of a probability, as an integer, so that every machine finds the same words. */
#ifndef RN_FINDER_H
#define RN_FINDER_H

#include "core/lexicon/trie.h"
#include "core/text/skeleton.h"

/* The first three words have no spelling: the start or end of the text, and two that are spelt from their letters. */
enum { RN_EDGE, RN_UNLISTED, RN_NUMBER, RN_FIRST_LISTED };
/* What may stand between two words, other than a space: a comma, a full stop, a question mark and a hyphen. */
enum { RN_MARKS = 4 };
enum {
    RN_REPAIRABLE = 1, /* It is found with one typo too. */
    RN_JOINS_LEFT = 2, /* Nothing is written before it, as with `!`. */
    RN_JOINS_RIGHT = 4,
};
/* The most letters in a listed word's skeleton. */
#define RN_MAX_KEY 64
/* The most words that are tried for one skeleton. Those that are listed first are taken. */
#define RN_MAX_NAMESAKES 6
/* The most letters that are searched at once. It bounds the memory, and keeps sums of costs within 32 bits. */
#define RN_MAX_WINDOW 4096
#define RN_KINDS 256
/* Stands for any letter, in the keys of words with a typo. */
#define RN_WILDCARD RN_TRIE_LETTERS

/* After a word `v`, a word `w` costs what their pair says. If they are no pair, it costs
 *     w.cost + v.backoff + affinities[v.leaves_as][w.enters_as].
 * Those two are kinds, such as parts of speech: `it's` enters as a pronoun, and leaves as a verb. */
typedef struct {
    int16_t cost, backoff, enters_as, leaves_as, flags;
    /* The mark for which `v.after + w.before` is highest is written between them, if that is above zero. */
    int16_t before[RN_MARKS], after[RN_MARKS];
} rn_found_word;

typedef struct {
    uint32_t first, second, cost;
} rn_word_pair;

typedef struct {
    int16_t window;     /* How many letters are searched at once. */
    int16_t beam;       /* Of the readings that end at one place, one that costs this more than the best is dropped. */
    int16_t word_slack; /* No word starts where that costs this more than a reading that already goes further. */
    int16_t repair_slack;        /* The same, for words with a typo. */
    int16_t doubt, letter_doubt; /* A word is doubtful if it costs more than the one, and the other for each letter. */
    int16_t missing, extra, wrong, swapped; /* The costs of the four typos. */
} rn_finder_settings;

/* With n classes, a context is `(a * (n + 1) + b) * (n + 1) + c` for three letters, where 0 lies outside the word. */
typedef struct {
    rn_finder_settings settings;
    rn_text spellings; /* Of the words, each followed by a line break. */
    const rn_found_word *words;
    size_t word_count;
    const rn_word_pair *pairs; /* Ascending. */
    size_t pair_count;
    const int8_t *affinities; /* RN_KINDS rows of RN_KINDS. */
    size_t affinity_count;
    const uint8_t *letter_costs;      /* In an unlisted word: of c after a and b. */
    const uint16_t *letter_spellings; /* And which fragment is written for b between a and c: `ll` or `i`, say. */
    size_t context_count;
    rn_text fragments;     /* Each followed by a line break. */
    const uint8_t *digits; /* For each class from 0, the ASCII digit that it holds, or 0; and that one's cost. */
    size_t digit_bytes;
} rn_finder_tables;

/* What the search needs of a word, close together. */
typedef struct {
    uint32_t word;
    int16_t cost, backoff;
    uint8_t enters_as, leaves_as;
    int16_t least;   /* That it costs after any word. */
    uint32_t firsts; /* A bit for each word that comes before it in a pair: see `rn_first_bit`. */
} rn_candidate;

/* It never changes once made, so threads can share it. */
typedef struct {
    const rn_skeleton *skeleton; /* Borrowed. */
    rn_finder_settings settings;
    rn_texts spellings, fragments;
    rn_found_word *words;
    rn_candidate unspelt[RN_FIRST_LISTED];
    rn_trie trie, repair_trie;
    rn_candidate *candidates, *repair_candidates; /* In the order of each trie. */
    uint64_t *pair_slots;                         /* A pair's two words and its cost, or 0. */
    size_t pair_mask;
    uint8_t *pair_hints; /* Four bits a slot, of which a pair sets one. Unlike the slots, they fit in the cache. */
    int8_t *affinities;
    size_t side; /* The number of classes, and one. */
    uint8_t *letter_costs;
    uint16_t *letter_spellings;
    uint8_t digits[RN_MAX_CLASSES + 1][2];
} rn_finder;

/* Copies and checks the tables, which may come from a file. Free the finder whatever the status. */
rn_status rn_finder_init(rn_finder *finder, const rn_skeleton *skeleton, const rn_finder_tables *tables,
                         rn_cancel *cancel);
void rn_finder_free(rn_finder *finder);

static inline uint32_t rn_first_bit(uint32_t word) {
    return UINT32_C(1) << (word * UINT32_C(0x9E3779B1) >> 27);
}

static inline uint64_t rn_pair_key(uint32_t first, uint32_t second) {
    return ((uint64_t)first << 24 | second) + 1;
}

static inline size_t rn_pair_hash(uint64_t key) {
    return (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static inline size_t rn_pair_hint(const rn_finder *finder, uint64_t key) {
    return rn_pair_hash(key) & (4 * finder->pair_mask + 3);
}

/* The slot that holds the pair, with its cost in the low 16 bits, or else the empty one where it would go. */
static inline uint64_t *rn_pair_slot(const rn_finder *finder, uint64_t key) {
    for (size_t slot = rn_pair_hash(key);; slot++) {
        uint64_t *entry = &finder->pair_slots[slot & finder->pair_mask];
        if (*entry == 0 || *entry >> 16 == key)
            return entry;
    }
}

static inline size_t rn_context(const rn_finder *finder, uint8_t a, uint8_t b, uint8_t c) {
    return (a * finder->side + b) * finder->side + c;
}

#endif
