/* How a word list writes what people type in several ways: one form of each letter, and elided words apart from the
 * word that they lean on. The tables are data, and an encoder's file carries its own.
 *
 * It is applied to one word at a time, after splitting, so it never moves a word's boundaries. */
#ifndef RN_ORTHOGRAPHY_H
#define RN_ORTHOGRAPHY_H

#include "core/text/fold.h"

#define RN_LONGEST_ELIDED 8

typedef struct {
    const rn_fold *forms; /* Borrowed. It is applied to lower case. */
    rn_u32s elided;       /* Words such as l and qu, each followed by an apostrophe. */
    rn_u32s vowels;       /* What a word must start with, for the one before it to be elided. */
    bool dotless_i;       /* Whether I is the capital of the Turkish letter. */
    bool joins_elided;    /* Whether the encoder's fold has dropped every apostrophe. */
    bool typos_first;     /* Whether a typo of a common word can beat an elision, or a rarer word's other form. */
} rn_orthography;

/* Copies and checks the texts, which may come from a file. Free it whatever the status. */
rn_status rn_orthography_init(rn_orthography *orthography, const rn_fold *forms, rn_text elided, rn_text vowels,
                              bool dotless_i, bool joins_elided, bool typos_first);
void rn_orthography_free(rn_orthography *orthography);

/* As rn_lower. The orthography may be NULL. */
static inline uint32_t rn_lower_in(const rn_orthography *orthography, const rn_characters *characters, uint32_t point) {
    return point == 'I' && orthography && orthography->dotless_i ? 0x131 : rn_lower(characters, point);
}

/* As rn_upper. The orthography may be NULL. */
static inline uint32_t rn_upper_in(const rn_orthography *orthography, const rn_characters *characters, uint32_t point) {
    return point == 'i' && orthography && orthography->dotless_i ? 0x130 : rn_upper(characters, point);
}

/* As rn_lower_word. The orthography may be NULL. */
static inline size_t rn_lower_word_in(const rn_orthography *orthography, const rn_characters *characters, rn_text word,
                                      uint32_t *out, size_t capacity) {
    size_t count = rn_lower_word(characters, word, out, capacity);
    for (size_t i = 0, position = 0; orthography && orthography->dotless_i && i < count && i < capacity; i++)
        out[i] = rn_lower_in(orthography, characters, rn_utf8_read(word, &position));
    return count;
}

/* Writes the word in lower case and in the list's form. Returns its length, which may be zero, or capacity + 1. */
size_t rn_normal_word(const rn_orthography *orthography, const rn_characters *characters, rn_text word, uint32_t *out,
                      size_t capacity);

/* Whether a lower-case character adds at least one to the length of any word's normal form. */
bool rn_takes_room(const rn_orthography *orthography, uint32_t point);

/* Whether a lower-case character is left as it is, and leaves its neighbours so, wherever it stands in a word. */
bool rn_is_always_normal(const rn_orthography *orthography, uint32_t point);

bool rn_is_vowel(const rn_orthography *orthography, uint32_t point);

#endif
