#include "core/lexicon/encoder.h"

rn_status rn_encoder_init(rn_encoder *encoder, const rn_lexicon *lexicon, const rn_fold *fold,
                          const uint32_t *representatives, bool keeps_case) {
    *encoder = (rn_encoder){lexicon, fold, rn_allocate(lexicon->count, sizeof *representatives), keeps_case, false};
    uint32_t *copy = encoder->representatives;
    if (!copy)
        return RN_NO_MEMORY;
    if (fold && !rn_fold_keeps_spaces(fold, &lexicon->surface->characters))
        return RN_BAD_CHARACTER_TABLE;
    memcpy(copy, representatives, lexicon->count * sizeof *copy);
    for (uint32_t word = 0; word < lexicon->count; word++)
        if (copy[word] > word || copy[copy[word]] != copy[word])
            return RN_BAD_CLUSTERS;
    return RN_OK;
}

void rn_encoder_free(rn_encoder *encoder) {
    free(encoder->representatives);
    encoder->representatives = NULL;
}

static rn_read_word alone(uint32_t word) {
    return (rn_read_word){.word = word};
}

/* A string may be a typo, another form of a listed word, or an elision. Against permutations reach/shortcuts.c relies
 * on the order in which these are tried. */
static rn_read_word read_unlisted(const rn_lexicon *lexicon, rn_text typed, rn_word lowered) {
    if (!lexicon->orthography)
        return alone(rn_lexicon_source(lexicon, lowered, 0));
    uint32_t points[RN_LONGEST_READ(RN_MAX_WORD_LENGTH)], found;
    rn_word normal = {points, rn_normal_word(lexicon->orthography, &lexicon->surface->characters, typed, points,
                                             RN_LONGEST_READ(lexicon->longest))};
    uint32_t source = rn_lexicon_source(lexicon, lowered, 0);
    /* Every order of a listed word must stay with that word's anagrams. */
    if (source != RN_NO_WORD && lexicon->surface->rules->only_reorders)
        return alone(source);
    bool differs = normal.length <= lexicon->longest + 1 &&
                   (lowered.length > lexicon->longest + 1 || !rn_word_equal(normal, lowered));
    /* Where the attacker's letters can join, as two Bengali vowel signs do, the commoner word wins. */
    if (differs && (found = rn_lexicon_find(lexicon, normal)) != RN_NO_WORD &&
        (found <= source || !lexicon->orthography->typos_first))
        return alone(found);
    rn_read_word elision = rn_read_elision(lexicon, normal);
    if (differs && source == RN_NO_WORD)
        source = rn_lexicon_source(lexicon, normal, 0);
    if (elision.is_exact && rn_beats_typo(lexicon, &elision, source))
        return elision;
    return source != RN_NO_WORD ? alone(source) : elision;
}

static inline rn_word lower(const rn_lexicon *lexicon, rn_text word, uint32_t points[RN_MAX_WORD_LENGTH + 1]) {
    return (rn_word){points, rn_lower_word_in(lexicon->orthography, &lexicon->surface->characters, word, points,
                                              lexicon->longest + 1)};
}

uint32_t rn_owner_of(const rn_lexicon *lexicon, rn_text word) {
    uint32_t points[RN_MAX_WORD_LENGTH + 1];
    rn_word lowered = lower(lexicon, word, points);
    uint32_t listed = rn_lexicon_find(lexicon, lowered);
    return listed != RN_NO_WORD ? listed : read_unlisted(lexicon, word, lowered).word;
}

static bool is_capital(const rn_characters *characters, rn_text word, size_t position) {
    uint32_t point = rn_utf8_read(word, &position);
    return rn_kind(characters, point) == RN_LETTER && rn_lower(characters, point) != point;
}

static size_t start_of_last(rn_text word) {
    size_t last = word.length - 1;
    while ((word.bytes[last] & 0xC0) == 0x80)
        last--;
    return last;
}

/* Case is read from the first and last character alone, which typos leave as they are. */
static rn_status append_in_case_of(const rn_lexicon *lexicon, rn_word word, rn_text typed, rn_bytes *out) {
    const rn_characters *characters = &lexicon->surface->characters;
    size_t last = start_of_last(typed);
    bool all_capitals = last > 0 && is_capital(characters, typed, last);
    uint32_t points[RN_LONGEST_READ(RN_MAX_WORD_LENGTH)];
    for (size_t i = 0; i < word.length; i++)
        points[i] =
            i == 0 || all_capitals ? rn_upper_in(lexicon->orthography, characters, word.points[i]) : word.points[i];
    return rn_append_points(out, points, word.length);
}

rn_status rn_append_word(const rn_encoder *encoder, uint32_t word, rn_text typed, rn_bytes *out) {
    const rn_lexicon *lexicon = encoder->lexicon;
    if (encoder->keeps_case && is_capital(&lexicon->surface->characters, typed, 0))
        return append_in_case_of(lexicon, rn_lexicon_word(lexicon, word), typed, out);
    return rn_append(out, rn_lexicon_text(lexicon, word));
}

static rn_status append_elision(const rn_encoder *encoder, const rn_read_word *read, rn_text typed, rn_bytes *out) {
    const rn_lexicon *lexicon = encoder->lexicon;
    rn_word tail = rn_lexicon_word(lexicon, encoder->representatives[read->word]);
    uint32_t points[RN_LONGEST_READ(RN_MAX_WORD_LENGTH)];
    rn_word whole = {points, read->elided_length + 1 + tail.length};
    memcpy(points, read->elided, read->elided_length * sizeof *points);
    points[read->elided_length] = lexicon->orthography->joins_elided ? ' ' : '\'';
    memcpy(points + read->elided_length + 1, tail.points, tail.length * sizeof *points);
    if (encoder->keeps_case && is_capital(&lexicon->surface->characters, typed, 0))
        return append_in_case_of(lexicon, whole, typed, out);
    return rn_append_points(out, points, whole.length);
}

static rn_status append_end(const rn_encoder *encoder, rn_text word, size_t position, rn_bytes *out) {
    const rn_lexicon *lexicon = encoder->lexicon;
    uint32_t point = rn_utf8_read(word, &position);
    if (!encoder->keeps_case)
        point = rn_lower_in(lexicon->orthography, &lexicon->surface->characters, point);
    return rn_append_points(out, &point, 1);
}

/* reach/shortcuts.c relies on this reading no more of the word than its outer characters. */
static rn_status append_unknown(const rn_encoder *encoder, rn_text word, rn_text unknown, rn_bytes *out) {
    if (!encoder->keeps_ends)
        return rn_append(out, unknown);
    size_t last = start_of_last(word);
    if (last > 0) {
        RN_TRY(append_end(encoder, word, 0, out));
        RN_TRY(rn_append(out, unknown));
    }
    return append_end(encoder, word, last, out);
}

static inline rn_status encode_word(const rn_encoder *encoder, rn_text word, rn_text unknown, rn_bytes *out) {
    const rn_lexicon *lexicon = encoder->lexicon;
    uint32_t points[RN_MAX_WORD_LENGTH + 1];
    rn_word lowered = lower(lexicon, word, points);
    uint32_t owner = rn_lexicon_find(lexicon, lowered);
    if (owner == RN_NO_WORD) {
        rn_read_word read = read_unlisted(lexicon, word, lowered);
        if (read.word == RN_NO_WORD)
            return lexicon->surface->rules->copies_unknown_words ? rn_append(out, word)
                                                                 : append_unknown(encoder, word, unknown, out);
        if (read.elided_length > 0)
            return append_elision(encoder, &read, word, out);
        owner = read.word;
    }
    return rn_append_word(encoder, encoder->representatives[owner], word, out);
}

static rn_status encode_only_words(const rn_encoder *encoder, rn_text text, rn_text unknown, rn_bytes *out,
                                   rn_cancel *cancel) {
    rn_splitter splitter = rn_surface_split(encoder->lexicon->surface, text);
    rn_span word;
    for (size_t step = 0; rn_next_word(&splitter, &word); step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(encode_word(encoder, rn_slice(text, word.start, word.end), unknown, out));
        RN_TRY(RN_PUSH(out, ' '));
    }
    return RN_OK;
}

static rn_status encode_in_place(const rn_encoder *encoder, rn_text text, rn_text unknown, rn_bytes *out,
                                 rn_cancel *cancel) {
    rn_splitter splitter = rn_surface_split(encoder->lexicon->surface, text);
    rn_span word;
    size_t copied = 0;
    for (size_t step = 0; rn_next_word(&splitter, &word); step++, copied = word.end) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(word.start == copied + 1 ? RN_PUSH(out, text.bytes[copied])
                                        : rn_append(out, rn_slice(text, copied, word.start)));
        RN_TRY(encode_word(encoder, rn_slice(text, word.start, word.end), unknown, out));
    }
    return rn_append(out, rn_slice(text, copied, text.length));
}

rn_status rn_encode(const rn_encoder *encoder, rn_text text, rn_text unknown, rn_bytes *out, rn_cancel *cancel) {
    if (!encoder->fold)
        return encode_in_place(encoder, text, unknown, out, cancel);
    rn_bytes folded = {0};
    rn_status status = rn_fold_text(encoder->fold, text, &folded, cancel);
    if (status == RN_OK)
        status = (rn_fold_reduces(encoder->fold) ? encode_only_words : encode_in_place)(encoder, rn_view(&folded),
                                                                                        unknown, out, cancel);
    free(folded.items);
    return status;
}
