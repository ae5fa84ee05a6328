#include "core/surfaces/surface.h"

static const rn_surface_rules *const RULES[RN_SURFACE_COUNT] = {
    [RN_ED1] = &rn_ed1_rules,
    [RN_PERMUTATION] = &rn_permutation_rules,
    [RN_WIDE_ED1] = &rn_wide_ed1_rules,
    [RN_VERBATIM] = &rn_verbatim_rules,
};

rn_status rn_surface_init(rn_surface *surface, rn_surface_kind kind, rn_split split, unsigned options, rn_text alphabet,
                          const rn_character_run *runs, size_t run_count) {
    memset(surface, 0, sizeof *surface);
    if ((unsigned)kind >= RN_SURFACE_COUNT || (unsigned)split >= RN_SPLIT_COUNT)
        return RN_BAD_ARGUMENT;
    surface->rules = RULES[kind];
    bool needs_small_letters = surface->rules->needs_small_letters;
    if ((needs_small_letters || options & RN_KEYBOARD) && alphabet.length == 0)
        return RN_BAD_ARGUMENT;
    surface->options = options;
    surface->split = split;
    RN_TRY(rn_characters_init(&surface->characters, runs, run_count));
    int64_t previous = -1;
    for (size_t position = 0; position < alphabet.length;) {
        uint32_t letter = rn_utf8_read(alphabet, &position);
        bool is_small_letter =
            rn_kind(&surface->characters, letter) == RN_LETTER && rn_lower(&surface->characters, letter) == letter;
        if (surface->alphabet_size == RN_MAX_ALPHABET || letter <= previous ||
            (needs_small_letters && !is_small_letter))
            return RN_BAD_ALPHABET;
        surface->alphabet[surface->alphabet_size++] = letter;
        previous = letter;
        if (letter < 0x80)
            surface->in_alphabet_ascii[letter] = true;
    }
    return RN_OK;
}

void rn_surface_free(rn_surface *surface) {
    rn_characters_free(&surface->characters);
}

static rn_status count_words(const rn_surface *surface, rn_text text, rn_u32s *points, rn_u64s *factors,
                             rn_cancel *cancel) {
    rn_splitter splitter = rn_surface_split(surface, text);
    rn_span word;
    for (size_t step = 0; rn_next_word(&splitter, &word); step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(rn_decode(rn_slice(text, word.start, word.end), points));
        RN_TRY(surface->rules->count(surface, rn_word_of(points), factors, cancel));
    }
    return RN_OK;
}

rn_status rn_surface_count(const rn_surface *surface, rn_text text, rn_u64s *factors, rn_cancel *cancel) {
    rn_u32s points = {0};
    rn_status status = count_words(surface, text, &points, factors, cancel);
    free(points.items);
    return status;
}

static rn_status sample_words(const rn_surface *surface, rn_text text, rn_u32s *points, rn_random *random,
                              rn_bytes *out, rn_cancel *cancel) {
    rn_splitter splitter = rn_surface_split(surface, text);
    rn_span word;
    size_t copied = 0;
    for (size_t step = 0; rn_next_word(&splitter, &word); step++, copied = word.end) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        RN_TRY(rn_append(out, rn_slice(text, copied, word.start)));
        RN_TRY(rn_decode(rn_slice(text, word.start, word.end), points));
        RN_TRY(surface->rules->sample(surface, points, random, cancel));
        RN_TRY(rn_append_points(out, points->items, points->length));
    }
    return rn_append(out, rn_slice(text, copied, text.length));
}

rn_status rn_surface_sample(const rn_surface *surface, rn_text text, rn_random *random, rn_bytes *out,
                            rn_cancel *cancel) {
    rn_u32s points = {0};
    rn_status status = sample_words(surface, text, &points, random, out, cancel);
    free(points.items);
    return status;
}
