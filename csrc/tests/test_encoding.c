/* Drives the text side of the core over random inputs, for the sanitizers' sake, and checks it against itself.
 * The twins that say what the right answers are live in tests/reference. */
#include "core/cluster.h"
#include "core/edit_reach.h"
#include "core/ranking.h"
#include "core/reach.h"
#include "core/survey.h"
#include "tests/check.h"

#define OK(call) CHECK((call) == RN_OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const rn_character_run RUNS[] = {
    {0, RN_OTHER, 0, 0},       {'\t', RN_SPACE, 0, 0},      {'\r' + 1, RN_OTHER, 0, 0}, {0x1C, RN_SPACE, 0, 0},
    {'!', RN_OTHER, 0, 0},     {'\'', RN_APOSTROPHE, 0, 0}, {'(', RN_OTHER, 0, 0},      {'A', RN_LETTER, 32, 0},
    {'[', RN_OTHER, 0, 0},     {'a', RN_LETTER, 0, -32},    {'{', RN_OTHER, 0, 0},      {0xE0, RN_LETTER, 0, 0},
    {0x1F000, RN_OTHER, 0, 0},
};
static const char *const LETTERS[] = {"a", "a", "a", "b", "B", "w", "é", "語", "a'a"};
static const char *const SEPARATORS[] = {" ", " ", " ", "", "'", "''", "-", ".", "@", "://", "😀"};
static const rn_text UNKNOWN = {"?", 1};

static rn_text text_of(const char *string) {
    return (rn_text){string, strlen(string)};
}

static void append_any(rn_bytes *out, const char *const *choices, size_t count, rn_random *random) {
    OK(rn_append(out, text_of(choices[rn_random_below(random, count)])));
}

static void append_word(rn_bytes *out, rn_random *random) {
    for (size_t length = 1 + rn_random_below(random, 5); length > 0; length--)
        append_any(out, LETTERS, COUNT(LETTERS), random);
}

/* A copy with nothing after it, so that reading past the end is caught. */
static rn_text exact_copy(rn_text text) {
    char *copy = malloc(text.length + !text.length);
    CHECK(copy);
    memcpy(copy, text.bytes, text.length);
    return (rn_text){copy, text.length};
}

static void random_surface(rn_surface *surface, rn_random *random) {
    rn_surface_kind kind = (rn_surface_kind)rn_random_below(random, RN_SURFACE_COUNT);
    rn_split split = (rn_split)rn_random_below(random, RN_SPLIT_COUNT);
    unsigned options = kind == RN_WIDE_ED1 ? (unsigned)rn_random_below(random, 8) : 0;
    OK(rn_surface_init(surface, kind, split, options, text_of(kind == RN_WIDE_ED1 ? " abw" : "abé"), RUNS,
                       COUNT(RUNS)));
}

static void check_spellings(const rn_surface *surface, rn_text text) {
    rn_u32s word = {0}, spelling = {0};
    rn_texts typos = {0};
    rn_u64s factors = {0};
    OK(rn_decode(text, &word));
    OK(surface->rules->count(surface, rn_word_of(&word), &factors));
    uint64_t count = 1;
    for (size_t i = 0; i < factors.length; i++)
        count *= factors.items[i];
    rn_status status = surface->rules->typos(surface, rn_word_of(&word), 4096, &typos);
    CHECK(status == RN_OK ? rn_texts_count(&typos) + 1 == count : status == RN_TOO_LARGE);
    for (size_t i = 0; i < rn_texts_count(&typos); i++) {
        OK(rn_decode(rn_texts_get(&typos, i), &spelling));
        CHECK(surface->rules->contains(surface, rn_word_of(&word), rn_word_of(&spelling)));
    }
    free(word.items);
    free(spelling.items);
    free(factors.items);
    rn_texts_free(&typos);
}

/* Each member must be the encoding of its spelling, and each sampled attack must encode to a member. */
static void check_reach(const rn_encoder *encoder, const rn_surface *surface, rn_text text, rn_random *random) {
    rn_reach reach = {0};
    rn_choices choices = {0};
    rn_text_set members = {0};
    rn_bytes typed = {0}, listed = {0}, encoded = {0};
    uint8_t varies[16];
    size_t variants[16], index;
    memset(varies, 1, sizeof varies);
    OK(rn_reach_add(&reach, encoder, UNKNOWN, &(rn_attack){.surface = surface}, text, RN_NO_BUDGET, NULL));
    OK(rn_reach_choices(&reach, varies, RN_NO_BUDGET, &choices));
    while (rn_choices_next(&choices)) {
        typed.length = listed.length = encoded.length = 0;
        for (size_t i = 0; i < choices.taken.length; i++)
            variants[i] = rn_choices_taken(&choices, i)->identifier;
        OK(rn_reach_write(&reach, 0, variants, choices.taken.length, RN_AS_TYPED, &typed));
        OK(rn_reach_write(&reach, 0, variants, choices.taken.length, RN_AS_ENCODED, &listed));
        OK(rn_encode(encoder, rn_view(&typed), UNKNOWN, &encoded, NULL));
        CHECK(rn_text_equal(rn_view(&listed), rn_view(&encoded)));
        OK(rn_text_set_add(&members, rn_view(&listed), &index));
    }
    for (size_t known = rn_texts_count(&members.list), draw = 0; draw < 20; draw++) {
        typed.length = encoded.length = 0;
        OK(rn_surface_sample(surface, text, random, &typed, NULL));
        OK(rn_encode(encoder, rn_view(&typed), UNKNOWN, &encoded, NULL));
        OK(rn_text_set_add(&members, rn_view(&encoded), &index));
        CHECK(index < known);
    }
    rn_reach_free(&reach);
    rn_choices_free(&choices);
    rn_text_set_free(&members);
    free(typed.items);
    free(listed.items);
    free(encoded.items);
}

/* Each member must be the encoding of its spelling, part by part. */
static void check_edits(const rn_encoder *encoder, rn_text text, rn_random *random) {
    const uint32_t letters[] = {' ', 'a', 0x301};
    rn_edit_attack attack = {{letters, COUNT(letters)}, 1 + rn_random_below(random, 3), 200};
    rn_edit_reach reach = {0};
    rn_bytes encoded = {0};
    OK(rn_edit_reach_list(&reach, encoder, UNKNOWN, attack, (rn_text[]){text, text_of("a")},
                          1 + rn_random_below(random, 2), NULL));
    CHECK((reach.costs.length == attack.most_members) == (reach.missing_from > 0));
    for (size_t member = 0; member < reach.costs.length; member++, encoded.length = 0) {
        rn_text typed = rn_texts_get(&reach.spellings, member);
        for (size_t start = 0, end = 0; end < typed.length; end++) {
            if (typed.bytes[end] == RN_END_OF_PART) {
                OK(rn_encode(encoder, rn_slice(typed, start, end), UNKNOWN, &encoded, NULL));
                OK(RN_PUSH(&encoded, RN_END_OF_PART));
                start = end + 1;
            }
        }
        CHECK(rn_text_equal(rn_view(&encoded), rn_texts_get(&reach.encodings.list, member)));
    }
    rn_edit_reach_free(&reach);
    free(encoded.items);
}

static void check_texts(const rn_encoder *encoder, rn_random *random) {
    for (int trial = 0; trial < 10; trial++) {
        rn_surface surface;
        random_surface(&surface, random);
        rn_bytes text = {0};
        uint64_t count = 1;
        for (size_t words = rn_random_below(random, 4); words > 0; words--) {
            append_word(&text, random);
            append_any(&text, SEPARATORS, COUNT(SEPARATORS), random);
        }
        rn_u64s factors = {0};
        OK(rn_surface_count(&surface, rn_view(&text), &factors, NULL));
        for (size_t i = 0; i < factors.length && count < 20000; i++)
            count *= factors.items[i];
        rn_text copy = exact_copy(rn_view(&text));
        if (count < 20000)
            check_reach(encoder, &surface, copy, random);
        check_edits(encoder, copy, random);
        free((void *)copy.bytes);
        free(text.items);
        free(factors.items);
        rn_surface_free(&surface);
    }
}

static void check_damaged_lexicon(const rn_surface *surface, const rn_ranking *ranking, rn_random *random) {
    rn_text copy = exact_copy((rn_text){ranking->text.items, ranking->text.length - rn_random_below(random, 2)});
    ((char *)copy.bytes)[rn_random_below(random, copy.length)] = (char)rn_random_next(random);
    rn_lexicon lexicon;
    if (rn_lexicon_init(&lexicon, surface, copy, ranking->weights.items, ranking->weights.length, NULL) == RN_OK)
        for (uint32_t word = 0; word < lexicon.count; word++)
            CHECK(rn_owner_of(&lexicon, rn_lexicon_text(&lexicon, word)) == word);
    rn_lexicon_free(&lexicon);
    free((void *)copy.bytes);
}

static bool always(void *context) {
    (void)context;
    return true;
}

enum { WORDS = 300 };

static void cluster_by_typos(const rn_lexicon *lexicon, uint32_t *alone, rn_random *random) {
    uint32_t together[WORDS], neighbours[WORDS], reaches[WORDS];
    uint8_t kept[WORDS] = {[5] = (uint8_t)rn_random_below(random, 2)};
    double gamma = (double)rn_random_below(random, 4) / 5;
    OK(rn_cluster(lexicon, gamma, kept, NULL, NULL, 1, alone, NULL));
    OK(rn_cluster(lexicon, gamma, kept, NULL, NULL, 4, together, NULL));
    CHECK(memcmp(alone, together, lexicon->count * sizeof *alone) == 0);
    OK(rn_survey(lexicon, alone, 2, neighbours, reaches, NULL));
    for (uint32_t word = 0; word < lexicon->count; word++) {
        CHECK(reaches[word] >= 1 && reaches[word] <= (gamma == 0 && !kept[5] ? 1 : neighbours[word] + 1));
    }
    rn_cancel cancel;
    rn_cancel_init(&cancel, always, NULL);
    cancel.next_poll = 0;
    CHECK(neighbours[0] == 0 || rn_cluster(lexicon, gamma, kept, NULL, NULL, 3, together, &cancel) == RN_INTERRUPTED);
}

/* Each word may also be spelt as one other, at random. */
static void cluster_by_list(const rn_lexicon *lexicon, uint32_t *representatives, rn_random *random) {
    rn_lists listed = {0};
    uint8_t kept[WORDS] = {0};
    OK(rn_lists_init(&listed));
    for (uint32_t word = 0; word < lexicon->count; word++) {
        uint32_t other = (uint32_t)rn_random_below(random, lexicon->count);
        OK(RN_PUSH(&listed.values, word));
        OK(RN_PUSH(&listed.values, other));
        OK(rn_lists_finish(&listed));
    }
    OK(rn_cluster(lexicon, (double)rn_random_below(random, 4) / 5, kept, NULL, &listed, 1, representatives, NULL));
    listed.values.items[0] = lexicon->count;
    CHECK(rn_cluster(lexicon, 0.5, kept, NULL, &listed, 1, (uint32_t[WORDS]){0}, NULL) == RN_BAD_ARGUMENT);
    rn_lists_free(&listed);
}

static void check_lexicon(const rn_lexicon *lexicon, rn_random *random) {
    static const rn_fold_entry entries[] = {{'B', {'b', 'b', 'w'}}, {0x301, {RN_NO_POINT, RN_NO_POINT, RN_NO_POINT}}};
    uint32_t representatives[WORDS];
    (lexicon->surface->kind <= RN_PERMUTATION ? cluster_by_typos : cluster_by_list)(lexicon, representatives, random);
    for (uint32_t word = 0; word < lexicon->count; word += 10)
        check_spellings(lexicon->surface, rn_lexicon_text(lexicon, word));
    rn_fold fold;
    uint64_t folding = rn_random_below(random, 4);
    OK(rn_fold_init(&fold, entries, COUNT(entries), &(rn_fold_pair){0x301, 'a', 0xE9}, 1,
                    text_of(folding ? "" : "abé")));
    rn_encoder encoder;
    OK(rn_encoder_init(&encoder, lexicon, folding < 2 ? &fold : NULL, representatives, rn_random_below(random, 2)));
    check_texts(&encoder, random);
    rn_fold_free(&fold);
    rn_encoder_free(&encoder);
}

static void check_world(uint64_t seed) {
    rn_random random = rn_random_stream(seed, 0);
    rn_surface surface;
    random_surface(&surface, &random);
    rn_texts list = {0};
    rn_text words[WORDS];
    double weights[WORDS];
    for (size_t i = 0; i < WORDS; i++) {
        append_word(&list.bytes, &random);
        OK(rn_texts_finish(&list));
        weights[i] = (double)(1 + rn_random_below(&random, 50));
    }
    for (size_t i = 0; i < WORDS; i++)
        words[i] = rn_texts_get(&list, i);
    rn_ranking ranking;
    rn_lexicon lexicon;
    OK(rn_rank(&ranking, &surface, words, weights, WORDS, WORDS, NULL));
    OK(rn_lexicon_init(&lexicon, &surface, rn_view(&ranking.text), ranking.weights.items, ranking.weights.length,
                       NULL));
    check_lexicon(&lexicon, &random);
    for (int trial = 0; trial < 20; trial++)
        check_damaged_lexicon(&surface, &ranking, &random);
    rn_lexicon_free(&lexicon);
    rn_ranking_free(&ranking);
    rn_texts_free(&list);
    rn_surface_free(&surface);
}

/* The fixed-size buffers are sized for exactly these. */
static void check_longest_words(rn_surface_kind kind) {
    char text[2 * (RN_MAX_WORD_LENGTH + 1)];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = i % (RN_MAX_WORD_LENGTH + 1) == RN_MAX_WORD_LENGTH ? '\n' : "ab"[i % (RN_MAX_WORD_LENGTH + 1) % 2];
    memcpy(text + RN_MAX_WORD_LENGTH + 2, "ab", 2);
    rn_surface surface;
    rn_lexicon lexicon;
    rn_encoder encoder;
    uint32_t representatives[2];
    OK(rn_surface_init(&surface, kind, RN_SPLIT_WORDS, 0, text_of("ab"), RUNS, COUNT(RUNS)));
    OK(rn_lexicon_init(&lexicon, &surface, (rn_text){text, sizeof text}, (double[]){2, 1}, 2, NULL));
    OK(rn_cluster(&lexicon, 0.1, (uint8_t[]){0, 0}, NULL, NULL, 1, representatives, NULL));
    CHECK(representatives[1] == 0);
    OK(rn_encoder_init(&encoder, &lexicon, NULL, representatives, true));
    rn_random random = rn_random_stream(0, 0);
    memset(text + RN_MAX_WORD_LENGTH, 'b', 4);
    text[0] = 'A';
    for (size_t length = RN_MAX_WORD_LENGTH - 1; length <= RN_MAX_WORD_LENGTH + 4; length++)
        check_reach(&encoder, &surface, (rn_text){text, length}, &random);
    rn_encoder_free(&encoder);
    rn_lexicon_free(&lexicon);
    rn_surface_free(&surface);
}

static void check_utf8(void) {
    const char *const invalid[] = {"\x80", "\xC3", "\xC0\xAF", "\xE2\x28\xA1", "\xED\xA0\x80", "\xF4\x90\x80\x80",
                                   "\xFF"};
    for (size_t i = 0; i < COUNT(invalid); i++)
        CHECK(!rn_utf8_valid(text_of(invalid[i])));
    for (uint32_t point = 0; point <= 0x10FFFF; point++) {
        char bytes[RN_UTF8_MAX];
        rn_text text = {bytes, rn_utf8_write(point, bytes)};
        size_t position = 0;
        CHECK(rn_utf8_valid(text) == rn_is_scalar(point) && rn_utf8_read(text, &position) == point);
    }
}

int main(void) {
    check_utf8();
    check_longest_words(RN_ED1);
    check_longest_words(RN_PERMUTATION);
    for (uint64_t seed = 0; seed < 150; seed++)
        check_world(seed);
    return 0;
}
