/* An attack surface: how a text splits into words, and the spellings B(w) that each word may be given. */
#ifndef RN_SURFACE_H
#define RN_SURFACE_H

#include "core/base/parallel.h"
#include "core/base/random.h"
#include "core/text/split.h"
#include "core/text/texts.h"

#define RN_MAX_ALPHABET 256

typedef enum { RN_ED1, RN_PERMUTATION, RN_WIDE_ED1, RN_VERBATIM, RN_SURFACE_COUNT } rn_surface_kind;

/* The options of RN_WIDE_ED1, as bits. */
enum { RN_EDIT_FIRST = 1, RN_EDIT_LAST = 2, RN_KEYBOARD = 4 };

/* Borrowed code points. */
typedef struct {
    const uint32_t *points;
    size_t length;
} rn_word;

typedef struct rn_surface rn_surface;

/* Which words can have a typo in common. It tells clustering where to search. */
typedef enum {
    RN_SHARING_LISTED,   /* The core cannot search, so the caller lists those words. */
    RN_SHARING_BY_EDIT,  /* Words with the same first and last character, by one edit of each: `cat` and `cut`. */
    RN_SHARING_BY_ORDER, /* Anagrams, which have all of their typos in common: `form` and `from`. */
} rn_sharing;

/* All that the rest of the core knows about a kind of surface. A new kind is one file that fills these in, and an
 * entry in rn_surface_kind and in the table in surface.c. Each flag is false unless it is set.
 *
 * A word is never empty, and may be millions of characters long. */
typedef struct {
    /* Appends the spellings other than the word, each once, or as many as fit and returns RN_TOO_LARGE. */
    rn_status (*typos)(const rn_surface *, rn_word word, size_t max_bytes, rn_texts *out, rn_cancel *);
    /* Appends numbers whose product is |B(word)|. */
    rn_status (*count)(const rn_surface *, rn_word word, rn_u64s *factors, rn_cancel *);
    /* Replaces the word by a uniform draw from B(word). */
    rn_status (*sample)(const rn_surface *, rn_u32s *word, rn_random *random, rn_cancel *);
    bool (*contains)(const rn_surface *, rn_word word, rn_word spelling);
    /* Whether a typo could put two apostrophes side by side, which ends a run of letters. */
    bool (*may_split)(const rn_surface *, rn_word word);
    /* Writes the hashes under which a lexicon files or looks up a string, and returns their number. A word and each of
     * its typos must have a key in common. The string may be empty; `keys` has room for its length plus two. */
    size_t (*keys)(const rn_surface *, rn_word string, const uint64_t *multipliers, uint64_t *keys);

    rn_sharing sharing;
    bool needs_small_letters;  /* The alphabet must be one or more lower-case letters. */
    bool keeps_outer_letters;  /* A typo keeps the first and last character, and adds nothing but letters. */
    bool only_reorders;        /* The typos are every order of the characters that rn_is_movable accepts. */
    bool copies_unknown_words; /* An encoder for this surface copies a word with no owner, and does not mask it. */
} rn_surface_rules;

extern const rn_surface_rules rn_ed1_rules, rn_permutation_rules, rn_wide_ed1_rules, rn_verbatim_rules;

struct rn_surface {
    const rn_surface_rules *rules;
    rn_split split;
    unsigned options;
    uint32_t alphabet[RN_MAX_ALPHABET]; /* Ascending. */
    size_t alphabet_size;
    bool in_alphabet_ascii[0x80];
    rn_characters characters;
};

/* The alphabet is ascending. RN_ED1 takes lower-case letters; RN_WIDE_ED1 any characters, or none to mean all. Free the
 * surface whatever the status. */
rn_status rn_surface_init(rn_surface *surface, rn_surface_kind kind, rn_split split, unsigned options, rn_text alphabet,
                          const rn_character_run *runs, size_t run_count);
void rn_surface_free(rn_surface *surface);

static inline bool rn_in_alphabet(const rn_surface *surface, uint32_t point) {
    if (point < 0x80)
        return surface->in_alphabet_ascii[point];
    for (size_t i = surface->alphabet_size; i > 0 && surface->alphabet[i - 1] >= point; i--)
        if (surface->alphabet[i - 1] == point)
            return true;
    return false;
}

static inline rn_word rn_word_of(const rn_u32s *points) {
    return (rn_word){points->items, points->length};
}

static inline bool rn_points_equal(const uint32_t *a, const uint32_t *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static inline bool rn_word_equal(rn_word a, rn_word b) {
    return a.length == b.length && rn_points_equal(a.points, b.points, a.length);
}

/* The sum of the code points, each plus one and times the multiplier of its position, so that the hash of a typo
 * follows from the word's in constant time. */
static inline uint64_t rn_word_hash(rn_word word, const uint64_t *multipliers) {
    uint64_t hash = 0;
    for (size_t i = 0; i < word.length; i++)
        hash += (word.points[i] + 1) * multipliers[i];
    return hash;
}

static inline rn_splitter rn_surface_split(const rn_surface *surface, rn_text text) {
    return rn_split_text(&surface->characters, surface->split, text);
}

/* Appends numbers whose product is |B(text)|. */
rn_status rn_surface_count(const rn_surface *surface, rn_text text, rn_u64s *factors, rn_cancel *cancel);

/* Appends a uniform draw from B(text). */
rn_status rn_surface_sample(const rn_surface *surface, rn_text text, rn_random *random, rn_bytes *out,
                            rn_cancel *cancel);

#endif
