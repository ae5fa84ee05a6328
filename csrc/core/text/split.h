/* Finding the words of a text. Surfaces and encoders both use this, and nothing else. */
#ifndef RN_SPLIT_H
#define RN_SPLIT_H

#include "core/text/characters.h"

typedef enum {
    RN_SPLIT_WHITESPACE,
    RN_SPLIT_WORDS,               /* Runs of letters, with single apostrophes between letters. */
    RN_SPLIT_WORDS_OUTSIDE_LINKS, /* The same, passing over links, e-mail addresses and @handles. */
    RN_SPLIT_COUNT,
} rn_split;

typedef struct {
    const rn_characters *characters;
    rn_split split;
    rn_text text;
    size_t position;
    size_t plain_until; /* No link starts before this, so that no text is searched twice. */
} rn_splitter;

static inline rn_splitter rn_split_text(const rn_characters *characters, rn_split split, rn_text text) {
    return (rn_splitter){characters, split, text, 0, 0};
}

bool rn_next_word(rn_splitter *splitter, rn_span *word);

bool rn_is_one_word(const rn_characters *characters, rn_split split, rn_text text);

#endif
