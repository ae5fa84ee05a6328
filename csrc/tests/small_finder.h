/* A small skeleton and word finder, whose tables can be damaged before they are loaded, and what must hold of them. */
#ifndef RN_SMALL_FINDER_H
#define RN_SMALL_FINDER_H

#include "core/decoding/skeleton_reach.h"
#include "core/text/levels.h"
#include "tests/check.h"
#include "tests/world.h"

enum { FINDER_SIDE = 6, FINDER_CONTEXTS = FINDER_SIDE * FINDER_SIDE * FINDER_SIDE };

/* Plain bytes, any of which may be changed. */
typedef struct {
    rn_finder_settings settings;
    rn_fold_entry entries[5];
    rn_fold_pair accents[1];
    rn_class_member members[7];
    rn_direction_range directions[18];
    uint8_t has_directions;
    char spellings[40], fragments[8];
    rn_found_word words[11];
    rn_word_pair pairs[3];
    uint8_t digits[2 * FINDER_SIDE], letter_costs[FINDER_CONTEXTS];
    uint16_t letter_spellings[FINDER_CONTEXTS];
    int8_t affinity;
} finder_file;

typedef struct {
    rn_fold fold;
    rn_skeleton skeleton;
    rn_finder finder;
} small_finder;

static inline finder_file sound_finder_file(void) {
    const uint32_t no = RN_NO_POINT;
    finder_file file = {
        .settings = {16, 40, 16, -8, 40, 8, 20, 30, 30, 25},
        .entries = {{'A', {'a', no, no}},
                    {0x308, {no, no, no}},
                    {0x200B, {no, no, no}},
                    {0x202E, {no, no, no}},
                    {0xFB06, {'b', 't', no}}},
        .accents = {{0x308, 'u', 0xFC}},
        .members = {{'4', 1}, {'7', 3}, {'a', 1}, {'b', 2}, {'t', 3}, {'u', 4}, {0xFC, 5}},
        .directions = {{0, RN_BIDI_BN, 0},
                       {'\t', RN_BIDI_S, 0},
                       {'\n', RN_BIDI_B, 0},
                       {11, RN_BIDI_WS, 0},
                       {'#', RN_BIDI_ET, 0},
                       {'(', RN_BIDI_ON, 3},
                       {')', RN_BIDI_ON, 2},
                       {'+', RN_BIDI_ES, 0},
                       {',', RN_BIDI_CS, 0},
                       {'0', RN_BIDI_EN, 0},
                       {':', RN_BIDI_AN, 0},
                       {'B', RN_BIDI_R, 0},
                       {'N', RN_BIDI_AL, 0},
                       {'Z', RN_BIDI_ON, 0},
                       {'a', RN_BIDI_L, 0},
                       {0x300, RN_BIDI_NSM, 0},
                       {0x200B, RN_BIDI_BN, 0},
                       {0x2029, RN_BIDI_B, 0}},
        .has_directions = 1,
        .spellings = "\n\n\na\nat\natt\nbut\ntuba\nabut\n\xC3\xBC"
                     "bt\nt\n",
        .fragments = "x\nyy\n",
        .pairs = {{RN_EDGE, 3, 5}, {3, 7, 4}, {6, RN_EDGE, 0}},
        .digits = {[2] = '4', 30, [6] = '7', 30},
    };
    for (size_t i = 0; i < COUNT(file.words); i++)
        file.words[i] = (rn_found_word){.cost = (int16_t)(30 + 3 * i), .backoff = 2, .flags = i > 5, .after = {i == 4}};
    file.words[10].flags = RN_JOINS_LEFT;
    for (size_t i = 0; i < FINDER_CONTEXTS; i++) {
        file.letter_costs[i] = (uint8_t)(20 + i % 23);
        file.letter_spellings[i] = i % 2;
    }
    return file;
}

static inline rn_text up_to_nul(const char *bytes, size_t most) {
    const char *end = memchr(bytes, 0, most);
    return (rn_text){bytes, end ? (size_t)(end - bytes) : most};
}

/* Free it whatever the status. */
static inline rn_status load_finder(small_finder *loaded, const finder_file *file) {
    static int8_t affinities[RN_KINDS * RN_KINDS];
    memset(loaded, 0, sizeof *loaded);
    affinities[0] = file->affinity;
    RN_TRY(rn_fold_init(&loaded->fold, file->entries, COUNT(file->entries), file->accents, 1, text_of("")));
    RN_TRY(rn_skeleton_init(&loaded->skeleton, &loaded->fold, file->members, COUNT(file->members), text_of("abtuü"),
                            file->directions, file->has_directions % 2 * COUNT(file->directions), false));
    rn_finder_tables tables = {.settings = file->settings,
                               .spellings = up_to_nul(file->spellings, sizeof file->spellings),
                               .words = file->words,
                               .word_count = COUNT(file->words),
                               .pairs = file->pairs,
                               .pair_count = COUNT(file->pairs),
                               .affinities = affinities,
                               .affinity_count = sizeof affinities,
                               .letter_costs = file->letter_costs,
                               .letter_spellings = file->letter_spellings,
                               .context_count = FINDER_CONTEXTS,
                               .fragments = up_to_nul(file->fragments, sizeof file->fragments),
                               .digits = file->digits,
                               .digit_bytes = sizeof file->digits};
    return rn_finder_init(&loaded->finder, &loaded->skeleton, &tables, NULL);
}

static inline void free_finder(small_finder *loaded) {
    rn_finder_free(&loaded->finder);
    rn_skeleton_free(&loaded->skeleton);
    rn_fold_free(&loaded->fold);
}

/* The words cover the skeleton, in order, and a text is encoded as it is once it is in the order of its showing. */
static inline void check_finder(const small_finder *loaded, rn_text text) {
    rn_word_search search = {0};
    rn_bytes encoding = {0}, shown = {0}, again = {0};
    OK(rn_finder_encode(&loaded->finder, text, &search, &encoding, NULL));
    CHECK(rn_utf8_valid(rn_view(&encoding)));
    const uint8_t *letters = search.skeleton.letters.items;
    for (size_t i = 0; i < search.skeleton.letters.length; i++)
        CHECK(letters[i] != RN_NOISE && letters[i] < FINDER_SIDE && (i == 0 || letters[i] != letters[i - 1]));
    size_t covered = 0;
    for (size_t i = 0; i < search.found.length; i++) {
        rn_finding word = search.found.items[i];
        CHECK(word.end > covered && word.start <= covered && word.start + 1 >= covered);
        covered = word.end;
    }
    CHECK(covered == search.skeleton.letters.length);

    OK(rn_shown_order(&loaded->fold, &loaded->skeleton.directions, text, &shown, NULL));
    CHECK(shown.length <= text.length && rn_utf8_valid(rn_view(&shown)) && !rn_has_direction_controls(rn_view(&shown)));
    /* This takes an ASCII text down the path of all others. */
    if (rn_fold_drops(&loaded->fold, 0x200B) && loaded->fold.pairs.items[0].mark != 0x200B)
        OK(rn_append(&shown, text_of("\u200B")));
    OK(rn_finder_encode(&loaded->finder, rn_view(&shown), &search, &again, NULL));
    CHECK(rn_text_equal(rn_view(&encoding), rn_view(&again)));
    rn_word_search_free(&search);
    free(encoding.items);
    free(shown.items);
    free(again.items);
}

/* Each member of a reach is what its spelling gives by itself, so what is known of the first text has changed nothing.
 */
static inline void check_reach(const small_finder *loaded, rn_text text, size_t edits) {
    rn_skeleton_query query = {.parts = {text},
                               .part_count = 1,
                               .alphabet = text_of("tu7 \u0308"),
                               .edits = edits,
                               .most_members = 60,
                               .most_texts = 300,
                               .threads = 2};
    rn_skeleton_members members = {0};
    rn_word_search search = {0};
    rn_bytes encoding = {0};
    OK(rn_skeleton_edit_reach(&loaded->finder, &query, &members, NULL));
    CHECK(members.costs.length > 0 && members.costs.length <= query.most_members && members.missing_from <= edits);
    for (size_t i = 0; i < members.costs.length; i++) {
        encoding.length = 0;
        rn_text spelling = rn_texts_get(&members.spellings, i);
        OK(rn_finder_encode(&loaded->finder, rn_slice(spelling, 0, spelling.length - 1), &search, &encoding, NULL));
        OK(RN_PUSH(&encoding, RN_AFTER_PART));
        CHECK(rn_text_equal(rn_view(&encoding), rn_texts_get(&members.encodings.list, i)));
    }
    rn_skeleton_members_free(&members);
    rn_word_search_free(&search);
    free(encoding.items);
}

/* A byte from 128 up stands for a piece that random bytes would seldom spell. */
static inline void append_spelt_out(const uint8_t *bytes, size_t count, rn_bytes *out) {
    static const uint32_t points[] = {0x202A, 0x202B, 0x202C, 0x202D, 0x202E, 0x2066, 0x2067,
                                      0x2068, 0x2069, 0x2029, 0x308,  0x200B, 0xFB06, 0xFC,
                                      'a',    'b',    't',    'u',    'a',    't',    0x1F525};
    for (size_t i = 0; i < count; i++)
        OK(rn_append_points(out, &(uint32_t){bytes[i] < 0x80 ? bytes[i] : points[bytes[i] % COUNT(points)]}, 1));
}

#endif
