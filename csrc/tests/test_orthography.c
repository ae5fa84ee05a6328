/* Drives the reading of marked and elided words, at every length up to the limits, for the sanitizers' sake. */
#include "core/decoding/tokens.h"
#include "core/reach/reach.h"
#include "tests/check.h"
#include "tests/world.h"

static const char *const PIECES[] = {"a", "e", "l", "qu", "'", "\u2019", "\u0301", "\u00e9", "\u00df", "I", "\u03c3"};
static const rn_character_run RUNS[] = {
    {0, RN_OTHER, 0, 0},
    {9, RN_SPACE, 0, 0},
    {14, RN_OTHER, 0, 0},
    {28, RN_SPACE, 0, 0},
    {33, RN_OTHER, 0, 0},
    {39, RN_APOSTROPHE, 0, 0},
    {40, RN_OTHER, 0, 0},
    {65, RN_LETTER, 32, 0},
    {91, RN_OTHER, 0, 0},
    {97, RN_LETTER, 0, -32},
    {123, RN_OTHER, 0, 0},
    {0xC0, RN_LETTER, 0, 0},
    {0x2019, RN_APOSTROPHE, '\'' - 0x2019, 0},
    {0x201A, RN_OTHER, 0, 0},
};

static void append_run(rn_bytes *out, const char *piece, size_t count) {
    while (count-- > 0)
        OK(rn_append(out, text_of(piece)));
}

static void check_reading(const rn_encoder *encoder, rn_text text) {
    rn_bytes encoded = {0};
    rn_tokens tokens = {0};
    rn_reach reach = {0};
    OK(rn_encode(encoder, text, UNKNOWN, &encoded, NULL));
    CHECK(rn_utf8_valid(rn_view(&encoded)));
    OK(rn_tokenize(encoder->lexicon, text, UNKNOWN, &tokens, NULL));
    if (text.length < 8) {
        OK(rn_reach_add(&reach, encoder, UNKNOWN, &(rn_attack){.surface = encoder->lexicon->surface}, text, 1, NULL));
        CHECK(rn_text_equal(rn_texts_get(&reach.clean, 0), rn_view(&encoded)));
    }
    rn_reach_free(&reach);
    free(tokens.items);
    free(encoded.items);
}

static void check_surface(rn_surface_kind kind, rn_split split, const rn_orthography *orthography) {
    rn_surface surface;
    rn_lexicon lexicon;
    rn_encoder encoder;
    rn_bytes text = {0};
    rn_text alphabet = text_of(kind == RN_PERMUTATION ? "" : "ae");
    OK(rn_surface_init(&surface, kind, split, 0, alphabet, RUNS, COUNT(RUNS)));
    append_run(&text, "a", RN_MAX_WORD_LENGTH);
    OK(rn_append(&text, text_of("\n\u00e9l\na\nass\n")));
    OK(rn_lexicon_init(&lexicon, &surface, rn_view(&text), (const double[]){4, 3, 2, 1}, 4, NULL));
    lexicon.orthography = orthography;
    OK(rn_encoder_init(&encoder, &lexicon, NULL, (const uint32_t[]){0, 1, 0, 3}, true));
    for (size_t length = RN_MAX_WORD_LENGTH - 3; length < RN_LONGEST_READ(RN_MAX_WORD_LENGTH) + 3; length++) {
        text.length = 0;
        OK(rn_append(&text, text_of("Llllllll'")));
        append_run(&text, "a", length);
        check_reading(&encoder, rn_view(&text));
        CHECK(length != RN_MAX_WORD_LENGTH || orthography->joins_elided || rn_owner_of(&lexicon, rn_view(&text)) == 0);
        check_reading(&encoder, rn_slice(rn_view(&text), 7, text.length));
    }
    rn_random random = rn_random_stream(kind, split);
    for (size_t round = 0; round < 500; round++) {
        text.length = 0;
        for (size_t pieces = 1 + rn_random_below(&random, 5); pieces > 0; pieces--)
            append_run(&text, PIECES[rn_random_below(&random, COUNT(PIECES))], rn_random_below(&random, 20) ? 1 : 69);
        check_reading(&encoder, rn_view(&text));
    }
    CHECK(rn_owner_of(&lexicon, text_of("e\u0301l")) == 1 && rn_owner_of(&lexicon, text_of("a\u00df")) == 3);
    free(text.items);
    rn_encoder_free(&encoder);
    rn_lexicon_free(&lexicon);
    rn_surface_free(&surface);
}

int main(void) {
    const rn_fold_entry entries[] = {{0xDF, {'s', 's', RN_NO_POINT}}, {0x301, {RN_NO_POINT, RN_NO_POINT, RN_NO_POINT}}};
    rn_fold forms;
    OK(rn_fold_init(&forms, entries, COUNT(entries), &(rn_fold_pair){0x301, 'e', 0xE9}, 1, text_of("")));
    for (unsigned variant = 0; variant < 16; variant++) {
        rn_orthography orthography;
        OK(rn_orthography_init(&orthography, &forms, text_of("l'qu'llllllll'"), text_of("ae\u00e9"), true, variant & 4,
                               variant & 8));
        check_surface(variant & 1 ? RN_PERMUTATION : RN_ED1, variant & 2 ? RN_SPLIT_WORDS : RN_SPLIT_WHITESPACE,
                      &orthography);
        rn_orthography_free(&orthography);
    }
    rn_fold_free(&forms);
    return 0;
}
