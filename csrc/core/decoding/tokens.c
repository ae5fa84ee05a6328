#include "core/decoding/tokens.h"

uint32_t rn_rank_of(const rn_lexicon *lexicon, rn_text word) {
    uint32_t points[RN_MAX_WORD_LENGTH];
    size_t length = rn_lower_word(&lexicon->surface->characters, word, points, lexicon->longest);
    return rn_lexicon_find(lexicon, (rn_word){points, length});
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
        RN_TRY(RN_PUSH(tokens, ((rn_token){word, rn_rank_of(lexicon, rn_slice(text, word.start, word.end))})));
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
