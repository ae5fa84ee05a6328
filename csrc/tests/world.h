/* A small encoder with every part, built and loaded by the calls that the Python package makes. */
#ifndef RN_WORLD_H
#define RN_WORLD_H

#include "core/decoding/ngram.h"

extern const rn_text UNKNOWN;
extern const rn_smoothing SMOOTHING;

static inline rn_text text_of(const char *string) {
    return (rn_text){string, strlen(string)};
}

/* A copy with nothing after it, so that reading past the end is caught. Release `bytes` with free(). */
rn_text exact_copy(rn_text text);

/* With a character table that has each kind of character in each width of UTF-8. */
rn_status small_surface(rn_surface *surface, rn_surface_kind kind, rn_split split, unsigned options, rn_text alphabet);

/* The surface that any byte stands for. Its alphabet is small, so that its typos can all be tried. */
rn_status numbered_surface(rn_surface *surface, uint8_t number);

/* What the core is given of an encoder's file, once Python has read the header. */
typedef enum {
    SETTINGS, /* Two bytes: a surface's number, and the flags below. */
    ALPHABET,
    CHARACTERS,
    WORDS_BY_RANK,
    WEIGHTS,
    REPRESENTATIVES,
    SMOOTHING_NUMBERS,
    PRIORS,
    BIGRAMS,
    FOLD_ENTRIES,
    FOLD_PAIRS,
    FOLD_ALPHABET,
    SECTION_COUNT,
} section;

enum { KEEPS_CASE = 1, FOLDS = 2, REDUCES = 4, KEEPS_ENDS = 8, FLAG_COMBINATIONS = 16 };

/* Ranks and clusters a few words, counts their bigrams, and adds the sections to an empty list. */
rn_status build_sections(rn_texts *sections, uint8_t surface_number, uint8_t flags, unsigned threads,
                         rn_cancel *cancel);

typedef struct {
    rn_surface surface;
    rn_lexicon lexicon;
    rn_fold fold;
    rn_encoder encoder;
    rn_ngram model;
} world;

/* The sections may hold anything. Free the world whatever the status. */
rn_status load_world(world *loaded, const rn_texts *sections, rn_cancel *cancel);
void free_world(world *loaded);

#endif
