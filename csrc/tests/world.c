#include "tests/world.h"

#include "core/clustering/cluster.h"
#include "core/lexicon/ranking.h"
#include "tests/check.h"

const rn_text UNKNOWN = {"?", 1};
const rn_smoothing SMOOTHING = {0.9, 3, 20, 0.8, 0.7, 0.1};

static const rn_character_run RUNS[] = {
    {0, RN_OTHER, 0, 0},        {'\t', RN_SPACE, 0, 0},
    {'\r' + 1, RN_OTHER, 0, 0}, {0x1C, RN_SPACE, 0, 0},
    {'!', RN_OTHER, 0, 0},      {'\'', RN_APOSTROPHE, 0, 0},
    {'(', RN_OTHER, 0, 0},      {'A', RN_LETTER, 32, 0},
    {'[', RN_OTHER, 0, 0},      {'a', RN_LETTER, 0, -32},
    {'{', RN_OTHER, 0, 0},      {0xA0, RN_SPACE, 0, 0},
    {0xA1, RN_OTHER, 0, 0},     {0xC0, RN_LETTER, 32, 0},
    {0xE0, RN_LETTER, 0, -32},  {0x100, RN_LETTER, 0, 0},
    {0x2000, RN_SPACE, 0, 0},   {0x2019, RN_APOSTROPHE, '\'' - 0x2019, 0},
    {0x201A, RN_OTHER, 0, 0},   {0x212A, RN_LETTER, 'k' - 0x212A, 0},
    {0x212B, RN_LETTER, 0, 0},  {0x1F000, RN_OTHER, 0, 0},
};
static const rn_fold_entry ENTRIES[] = {{'A', {'a', RN_NO_POINT, RN_NO_POINT}},
                                        {'B', {'b', 'b', 'w'}},
                                        {'_', {'a', ' ', RN_NO_POINT}},
                                        {0xA0, {' ', RN_NO_POINT, RN_NO_POINT}},
                                        {0x301, {RN_NO_POINT, RN_NO_POINT, RN_NO_POINT}}};
static const rn_fold_pair PAIRS[] = {{0x301, 'a', 0xE9}, {0x301, 0xE9, 'b'}};
static const char *const WORDS[] = {"a",   "aa",   "aba",   "abba", "awa", "abwa", "awba", "a'a",
                                    "www", "waww", "b'a'b", "bab",  "bb",  "béb",  "é語",  "kak"};

rn_text exact_copy(rn_text text) {
    char *copy = malloc(text.length + !text.length);
    CHECK(copy);
    memcpy(copy, text.bytes, text.length);
    return (rn_text){copy, text.length};
}

rn_status small_surface(rn_surface *surface, rn_surface_kind kind, rn_split split, unsigned options, rn_text alphabet) {
    return rn_surface_init(surface, kind, split, options, alphabet, RUNS, COUNT(RUNS));
}

static rn_surface_kind kind_of(uint8_t number) {
    return (rn_surface_kind)(number % RN_SURFACE_COUNT);
}

static rn_text alphabet_of(uint8_t number) {
    return text_of(kind_of(number) == RN_WIDE_ED1 ? " abw" : "abé");
}

static rn_status init_surface(rn_surface *surface, uint8_t number, rn_text alphabet, const void *runs, size_t count) {
    unsigned rest = number / RN_SURFACE_COUNT, options = kind_of(number) == RN_WIDE_ED1 ? rest / RN_SPLIT_COUNT % 8 : 0;
    return rn_surface_init(surface, kind_of(number), (rn_split)(rest % RN_SPLIT_COUNT), options, alphabet, runs, count);
}

rn_status numbered_surface(rn_surface *surface, uint8_t number) {
    return init_surface(surface, number, alphabet_of(number), RUNS, COUNT(RUNS));
}

typedef struct {
    world made;
    rn_ranking ranking;
    rn_lists listed;
    rn_bigrams bigrams;
    uint32_t representatives[COUNT(WORDS)];
} build;

/* Where a surface's typos make no graph, each word may be spelt as the next. */
static rn_status cluster(build *b, unsigned threads, rn_cancel *cancel) {
    RN_TRY(rn_lists_init(&b->listed));
    for (uint32_t word = 0; word < COUNT(WORDS); word++) {
        RN_TRY(RN_PUSH(&b->listed.values, word));
        RN_TRY(RN_PUSH(&b->listed.values, (word + 1) % COUNT(WORDS)));
        RN_TRY(rn_lists_finish(&b->listed));
    }
    const uint32_t rows[COUNT(WORDS)] = {0, 1, RN_NO_WORD, 1};
    rn_vectors vectors = {rows, (const float[]){1, 0, 0, 1}, 2, 2};
    return rn_cluster(&b->made.lexicon, 0.4, (uint8_t[COUNT(WORDS)]){[4] = 1}, &vectors,
                      b->made.surface.rules->sharing != RN_SHARING_LISTED ? NULL : &b->listed, threads,
                      b->representatives, cancel);
}

static rn_status run_build(build *b, uint8_t surface_number, unsigned threads, rn_cancel *cancel) {
    rn_text words[COUNT(WORDS)];
    double weights[COUNT(WORDS)];
    for (size_t i = 0; i < COUNT(WORDS); i++) {
        words[i] = text_of(WORDS[i]);
        weights[i] = (double)(COUNT(WORDS) - i / 2);
    }
    world *made = &b->made;
    RN_TRY(numbered_surface(&made->surface, surface_number));
    RN_TRY(rn_rank(&b->ranking, &made->surface, words, weights, COUNT(WORDS), COUNT(WORDS), cancel));
    RN_TRY(rn_lexicon_init(&made->lexicon, &made->surface, rn_view(&b->ranking.text), b->ranking.weights.items,
                           COUNT(WORDS), cancel));
    RN_TRY(cluster(b, threads, cancel));
    RN_TRY(rn_encoder_init(&made->encoder, &made->lexicon, NULL, b->representatives, false));
    rn_text corpus = text_of("a aba, abba a aba bab");
    return rn_count_bigrams(&made->encoder, &corpus, 1, text_of("a abwa 5\nbb aa 90"), &b->bigrams, cancel);
}

static rn_text bytes_of(const void *items, size_t size) {
    return (rn_text){items, size};
}

static rn_status add_sections(const build *b, uint8_t surface_number, uint8_t flags, rn_texts *sections) {
    const uint8_t settings[] = {surface_number, flags};
    const float priors[COUNT(WORDS)] = {0.25f, 0.125f, 0.125f, 0.0625f, RN_KEPT, 0.0625f};
    const rn_text all[SECTION_COUNT] = {
        [SETTINGS] = bytes_of(settings, sizeof settings),
        [ALPHABET] = alphabet_of(surface_number),
        [CHARACTERS] = bytes_of(RUNS, sizeof RUNS),
        [WORDS_BY_RANK] = rn_view(&b->ranking.text),
        [WEIGHTS] = bytes_of(b->ranking.weights.items, COUNT(WORDS) * sizeof(double)),
        [REPRESENTATIVES] = bytes_of(b->representatives, sizeof b->representatives),
        [SMOOTHING_NUMBERS] = bytes_of(&SMOOTHING, sizeof SMOOTHING),
        [PRIORS] = bytes_of(priors, sizeof priors),
        [BIGRAMS] = bytes_of(b->bigrams.items, b->bigrams.length * sizeof(rn_bigram)),
        [FOLD_ENTRIES] = bytes_of(ENTRIES, sizeof ENTRIES),
        [FOLD_PAIRS] = bytes_of(PAIRS, sizeof PAIRS),
        [FOLD_ALPHABET] = text_of(flags & REDUCES ? "0abwé" : ""),
    };
    for (size_t i = 0; i < SECTION_COUNT; i++)
        RN_TRY(rn_texts_add(sections, all[i]));
    return RN_OK;
}

rn_status build_sections(rn_texts *sections, uint8_t surface_number, uint8_t flags, unsigned threads,
                         rn_cancel *cancel) {
    build b = {0};
    rn_status status = run_build(&b, surface_number, threads, cancel);
    if (status == RN_OK)
        status = add_sections(&b, surface_number, flags, sections);
    free_world(&b.made);
    rn_ranking_free(&b.ranking);
    rn_lists_free(&b.listed);
    free(b.bigrams.items);
    return status;
}

#define ITEMS(text, type) (const type *)(const void *)(text).bytes
#define ARRAY(text, type) ITEMS(text, type), (text).length / sizeof(type)

/* The first checks are those that Python and the binding make. */
static rn_status assemble(world *loaded, const rn_text *in, rn_cancel *cancel) {
    size_t count = in[WEIGHTS].length / sizeof(double);
    if (in[SETTINGS].length != 2 || in[SMOOTHING_NUMBERS].length != sizeof(rn_smoothing) ||
        in[REPRESENTATIVES].length != count * sizeof(uint32_t) || in[PRIORS].length != count * sizeof(float) ||
        !rn_utf8_valid(in[ALPHABET]) || !rn_utf8_valid(in[FOLD_ALPHABET]))
        return RN_BAD_ARGUMENT;
    uint8_t surface_number = (uint8_t)in[SETTINGS].bytes[0], flags = (uint8_t)in[SETTINGS].bytes[1];
    RN_TRY(init_surface(&loaded->surface, surface_number, in[ALPHABET], ARRAY(in[CHARACTERS], rn_character_run)));
    RN_TRY(rn_lexicon_init(&loaded->lexicon, &loaded->surface, in[WORDS_BY_RANK], ARRAY(in[WEIGHTS], double), cancel));
    RN_TRY(rn_fold_init(&loaded->fold, ARRAY(in[FOLD_ENTRIES], rn_fold_entry), ARRAY(in[FOLD_PAIRS], rn_fold_pair),
                        in[FOLD_ALPHABET]));
    RN_TRY(rn_encoder_init(&loaded->encoder, &loaded->lexicon, flags & FOLDS ? &loaded->fold : NULL,
                           ITEMS(in[REPRESENTATIVES], uint32_t), flags & KEEPS_CASE));
    loaded->encoder.keeps_ends = flags & KEEPS_ENDS;
    return rn_ngram_init(&loaded->model, &loaded->encoder, *ITEMS(in[SMOOTHING_NUMBERS], rn_smoothing),
                         ITEMS(in[PRIORS], float), ARRAY(in[BIGRAMS], rn_bigram), cancel);
}

rn_status load_world(world *loaded, const rn_texts *sections, rn_cancel *cancel) {
    rn_text copies[SECTION_COUNT];
    for (size_t i = 0; i < SECTION_COUNT; i++)
        copies[i] = exact_copy(rn_texts_get(sections, i));
    memset(loaded, 0, sizeof *loaded);
    rn_status status = assemble(loaded, copies, cancel);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        free((void *)copies[i].bytes);
    return status;
}

void free_world(world *loaded) {
    rn_ngram_free(&loaded->model);
    rn_encoder_free(&loaded->encoder);
    rn_fold_free(&loaded->fold);
    rn_lexicon_free(&loaded->lexicon);
    rn_surface_free(&loaded->surface);
}
