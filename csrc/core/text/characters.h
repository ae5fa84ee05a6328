/* What kind of character each code point is, and its other case. The table is data, and an encoder's file carries
 * its own, so that the encoder's output does not move with Unicode's version. */
#ifndef RN_CHARACTERS_H
#define RN_CHARACTERS_H

#include "core/base/status.h"
#include "core/text/utf8.h"

typedef enum {
    RN_OTHER,
    RN_SPACE,
    RN_LETTER, /* Combining marks too. */
    RN_APOSTROPHE,
    RN_KIND_COUNT,
} rn_character_kind;

/* Describes the code points from `start` up to the next run's. Case maps one code point to one, by an offset. */
typedef struct {
    int32_t start, kind, to_lower, to_upper;
} rn_character_run;

#define RN_DIRECT_CHARACTERS 0x800

typedef struct {
    rn_character_run *runs;
    size_t run_count;
    rn_character_run direct[RN_DIRECT_CHARACTERS];
} rn_characters;

/* Copies and checks the runs. */
rn_status rn_characters_init(rn_characters *characters, const rn_character_run *runs, size_t run_count);
void rn_characters_free(rn_characters *characters);
bool rn_characters_equal(const rn_characters *a, const rn_characters *b);

const rn_character_run *rn_characters_search(const rn_characters *characters, uint32_t point);

static inline const rn_character_run *rn_character(const rn_characters *characters, uint32_t point) {
    return point < RN_DIRECT_CHARACTERS ? &characters->direct[point] : rn_characters_search(characters, point);
}

static inline rn_character_kind rn_kind(const rn_characters *characters, uint32_t point) {
    return (rn_character_kind)rn_character(characters, point)->kind;
}

/* Also writes a curly apostrophe as a straight one. */
static inline uint32_t rn_lower(const rn_characters *characters, uint32_t point) {
    return point + (uint32_t)rn_character(characters, point)->to_lower;
}

static inline uint32_t rn_upper(const rn_characters *characters, uint32_t point) {
    return point + (uint32_t)rn_character(characters, point)->to_upper;
}

/* Writes the word's lower-cased code points and returns their number, or capacity + 1 if they do not fit. */
static inline size_t rn_lower_word(const rn_characters *characters, rn_text word, uint32_t *out, size_t capacity) {
    size_t count = 0;
    for (size_t position = 0; position < word.length; count++) {
        if (count == capacity)
            return capacity + 1;
        out[count] = rn_lower(characters, rn_utf8_read(word, &position));
    }
    return count;
}

#endif
