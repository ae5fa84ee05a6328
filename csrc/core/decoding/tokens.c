#include "core/decoding/tokens.h"

uint32_t rn_rank_of(const rn_lexicon *lexicon, rn_text word) {
    const rn_characters *characters = &lexicon->surface->characters;
    uint32_t points[RN_MAX_WORD_LENGTH];
    size_t length = rn_lower_word_in(lexicon->orthography, characters, word, points, lexicon->longest);
    uint32_t rank = rn_lexicon_find(lexicon, (rn_word){points, length});
    if (rank != RN_NO_WORD || !lexicon->orthography)
        return rank;
    length = rn_normal_word(lexicon->orthography, characters, word, points, lexicon->longest);
    return rn_lexicon_find(lexicon, (rn_word){points, length});
}

/* An unlisted word with an apostrophe is two tokens. The encoder writes the elided one as it is, not as its cluster, so
 * it must not be decoded: only a single letter, which has no typos to share, counts as a word. */
static rn_status add_word(const rn_lexicon *lexicon, rn_text text, rn_span word, rn_tokens *tokens) {
    uint32_t rank = rn_rank_of(lexicon, rn_slice(text, word.start, word.end));
    if (rank != RN_NO_WORD || !lexicon->orthography)
        return RN_PUSH(tokens, ((rn_token){word, rank}));
    for (size_t position = word.start, letters = 0; position < word.end && letters <= RN_LONGEST_ELIDED; letters++) {
        rn_span head = {word.start, position};
        if (rn_kind(&lexicon->surface->characters, rn_utf8_read(text, &position)) == RN_APOSTROPHE && letters > 0) {
            uint32_t first = letters == 1 ? rn_rank_of(lexicon, rn_slice(text, head.start, head.end)) : RN_NO_WORD;
            RN_TRY(RN_PUSH(tokens, ((rn_token){head, first})));
            word.start = position;
            rank = rn_rank_of(lexicon, rn_slice(text, word.start, word.end));
            break;
        }
    }
    return RN_PUSH(tokens, ((rn_token){word, rank}));
}

/* A hyphen joins two words much as a space does. */
static bool has_punctuation(const rn_characters *characters, rn_text gap) {
    for (size_t position = 0; position < gap.length;) {
        uint32_t point = rn_utf8_read(gap, &position);
        if (rn_kind(characters, point) == RN_OTHER && point != '-')
            return true;
    }
    return false;
}

static rn_status add_break(const rn_lexicon *lexicon, size_t position, rn_tokens *tokens) {
    if (tokens->length > 0 && tokens->items[tokens->length - 1].number == rn_break_token(lexicon))
        return RN_OK;
    return RN_PUSH(tokens, ((rn_token){{position, position}, rn_break_token(lexicon)}));
}

static rn_status add_words(const rn_lexicon *lexicon, rn_text text, rn_span part, rn_tokens *tokens,
                           rn_cancel *cancel) {
    const rn_characters *characters = &lexicon->surface->characters;
    rn_splitter splitter = rn_surface_split(lexicon->surface, rn_slice(text, part.start, part.end));
    size_t previous_end = part.start;
    for (rn_span word; rn_next_word(&splitter, &word); previous_end = word.end) {
        RN_TRY(rn_cancel_check_sometimes(cancel, tokens->length));
        word = (rn_span){word.start + part.start, word.end + part.start};
        if (has_punctuation(characters, rn_slice(text, previous_end, word.start)))
            RN_TRY(add_break(lexicon, word.start, tokens));
        RN_TRY(add_word(lexicon, text, word, tokens));
    }
    return has_punctuation(characters, rn_slice(text, previous_end, part.end)) ? add_break(lexicon, part.end, tokens)
                                                                               : RN_OK;
}

static size_t find(rn_text text, size_t from, rn_text wanted) {
    for (; wanted.length > 0 && from + wanted.length <= text.length; from++)
        if (text.bytes[from] == wanted.bytes[0] && memcmp(text.bytes + from, wanted.bytes, wanted.length) == 0)
            return from;
    return text.length;
}

rn_status rn_tokenize(const rn_lexicon *lexicon, rn_text text, rn_text unknown, rn_tokens *tokens, rn_cancel *cancel) {
    tokens->length = 0;
    RN_TRY(add_break(lexicon, 0, tokens));
    for (size_t start = 0, end;; start = end + unknown.length) {
        end = find(text, start, unknown);
        RN_TRY(add_words(lexicon, text, (rn_span){start, end}, tokens, cancel));
        if (end == text.length)
            return add_break(lexicon, end, tokens);
        RN_TRY(RN_PUSH(tokens, ((rn_token){{end, end + unknown.length}, RN_NO_WORD})));
    }
}
