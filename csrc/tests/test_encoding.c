/* Drives the text side of the core over random inputs, for the sanitizers' sake, and checks it against itself.
 * The twins that say what the right answers are live in tests/reference. */
#include "core/clustering/cluster.h"
#include "core/clustering/survey.h"
#include "core/lexicon/ranking.h"
#include "tests/check.h"
#include "tests/invariants.h"

enum { MOST_ATTACKS = 20000 };

static const char *const LETTERS[] = {"a", "a", "a", "b", "B", "w", "é", "語", "a'a"};
static const char *const SEPARATORS[] = {" ", " ", " ", "", "'", "''", "-", ".", "@", "://", "😀"};

static void append_any(rn_bytes *out, const char *const *choices, size_t count, rn_random *random) {
    OK(rn_append(out, text_of(choices[rn_random_below(random, count)])));
}

static void append_word(rn_bytes *out, rn_random *random) {
    for (size_t length = 1 + rn_random_below(random, 5); length > 0; length--)
        append_any(out, LETTERS, COUNT(LETTERS), random);
}

static void random_surface(rn_surface *surface, rn_random *random) {
    OK(numbered_surface(surface, (uint8_t)rn_random_next(random)));
}

static void check_texts(const rn_encoder *encoder, rn_random *random) {
    for (int trial = 0; trial < 10; trial++) {
        rn_surface surface;
        random_surface(&surface, random);
        rn_bytes text = {0};
        for (size_t words = rn_random_below(random, 4); words > 0; words--) {
            append_word(&text, random);
            append_any(&text, SEPARATORS, COUNT(SEPARATORS), random);
        }
        rn_text copy = exact_copy(rn_view(&text));
        check_encoding(encoder, copy);
        check_reach(encoder, &surface, copy, MOST_ATTACKS, random);
        check_edits(encoder, copy, 3, random);
        free((void *)copy.bytes);
        free(text.items);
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
    (lexicon->surface->rules->sharing != RN_SHARING_LISTED ? cluster_by_typos
                                                           : cluster_by_list)(lexicon, representatives, random);
    for (uint32_t word = 0; word < lexicon->count; word += 10)
        check_spellings(lexicon->surface, rn_lexicon_text(lexicon, word));
    rn_fold fold;
    uint64_t folding = rn_random_below(random, 4);
    OK(rn_fold_init(&fold, entries, COUNT(entries), &(rn_fold_pair){0x301, 'a', 0xE9}, 1,
                    text_of(folding ? "" : "abé")));
    rn_encoder encoder;
    OK(rn_encoder_init(&encoder, lexicon, folding < 2 ? &fold : NULL, representatives, rn_random_below(random, 2)));
    encoder.keeps_ends = folding == 3;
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
    OK(small_surface(&surface, kind, RN_SPLIT_WORDS, 0, text_of("ab")));
    OK(rn_lexicon_init(&lexicon, &surface, (rn_text){text, sizeof text}, (double[]){2, 1}, 2, NULL));
    OK(rn_cluster(&lexicon, 0.1, (uint8_t[]){0, 0}, NULL, NULL, 1, representatives, NULL));
    CHECK(representatives[1] == 0);
    OK(rn_encoder_init(&encoder, &lexicon, NULL, representatives, true));
    rn_random random = rn_random_stream(0, 0);
    memset(text + RN_MAX_WORD_LENGTH, 'b', 4);
    text[0] = 'A';
    for (size_t length = RN_MAX_WORD_LENGTH - 1; length <= RN_MAX_WORD_LENGTH + 4; length++)
        check_reach(&encoder, &surface, (rn_text){text, length}, MOST_ATTACKS, &random);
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
