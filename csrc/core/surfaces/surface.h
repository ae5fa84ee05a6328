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

/* What one kind of surface knows about one word, which is never empty and may be millions of characters long. */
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
} rn_surface_rules;

extern const rn_surface_rules rn_ed1_rules, rn_permutation_rules, rn_wide_ed1_rules, rn_verbatim_rules;

struct rn_surface {
    rn_surface_kind kind;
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

static inline rn_splitter rn_surface_split(const rn_surface *surface, rn_text text) {
    return rn_split_text(&surface->characters, surface->split, text);
}

/* Appends numbers whose product is |B(text)|. */
rn_status rn_surface_count(const rn_surface *surface, rn_text text, rn_u64s *factors, rn_cancel *cancel);

/* Appends a uniform draw from B(text). */
rn_status rn_surface_sample(const rn_surface *surface, rn_text text, rn_random *random, rn_bytes *out,
                            rn_cancel *cancel);

#endif
