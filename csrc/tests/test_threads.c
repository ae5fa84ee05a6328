/* Every path that starts threads, and one encoder shared among several. `make test-threads` runs it under
 * ThreadSanitizer. */
#include "core/clustering/cluster.h"
#include "core/lexicon/ranking.h"
#include "tests/small_finder.h"
#include "tests/workload.h"

enum { THREADS = 4, WORDS = 2000, WORD_LENGTH = 5 };

typedef struct {
    const world *loaded;
    rn_bytes answers;
    rn_thread thread;
} reader;

static void ask(void *argument) {
    reader *self = argument;
    OK(run_workload(self->loaded, 2, &self->answers, NULL));
}

static void check_sharing(uint8_t surface_number, uint8_t flags) {
    rn_texts sections = {0};
    world loaded;
    reader readers[THREADS];
    OK(build_sections(&sections, surface_number, flags, THREADS, NULL));
    OK(load_world(&loaded, &sections, NULL));
    for (size_t i = 0; i < THREADS; i++) {
        readers[i] = (reader){.loaded = &loaded};
        CHECK(rn_thread_start(&readers[i].thread, ask, &readers[i]));
    }
    for (size_t i = 0; i < THREADS; i++) {
        while (!rn_thread_join(&readers[i].thread, 1))
            continue;
        CHECK(rn_text_equal(rn_view(&readers[i].answers), rn_view(&readers[0].answers)));
    }
    for (size_t i = 0; i < THREADS; i++)
        free(readers[i].answers.items);
    free_world(&loaded);
    rn_texts_free(&sections);
}

/* With enough buckets, and enough in each, that every thread gets some. */
static void check_clustering(rn_surface_kind kind, double gamma) {
    static char letters[WORDS][WORD_LENGTH];
    static rn_text words[WORDS];
    static double weights[WORDS];
    static uint32_t alone[WORDS], together[WORDS], neighbours[WORDS], reaches[WORDS];
    static const uint8_t kept[WORDS];
    rn_random random = rn_random_stream(0, 0);
    for (size_t word = 0; word < WORDS; word++) {
        for (size_t i = 0; i < WORD_LENGTH; i++)
            letters[word][i] = (char)('a' + rn_random_below(&random, 6));
        words[word] = (rn_text){letters[word], WORD_LENGTH};
        weights[word] = 1 / (double)(word + 1);
    }
    rn_surface surface;
    rn_ranking ranking;
    rn_lexicon lexicon;
    OK(small_surface(&surface, kind, RN_SPLIT_WORDS, 0, text_of("abcdef")));
    OK(rn_rank(&ranking, &surface, words, weights, WORDS, WORDS, NULL));
    OK(rn_lexicon_init(&lexicon, &surface, rn_view(&ranking.text), ranking.weights.items, ranking.weights.length,
                       NULL));
    OK(rn_cluster(&lexicon, gamma, kept, NULL, NULL, THREADS, together, NULL));
    OK(rn_cluster(&lexicon, gamma, kept, NULL, NULL, 1, alone, NULL));
    CHECK(memcmp(alone, together, lexicon.count * sizeof *alone) == 0);
    OK(rn_survey(&lexicon, together, THREADS, neighbours, reaches, NULL));
    rn_lexicon_free(&lexicon);
    rn_ranking_free(&ranking);
    rn_surface_free(&surface);
}

static rn_status same_gradient(void *context, const float **gradient) {
    *gradient = context;
    return RN_OK;
}

static void check_ascent(bool with_tokens) {
    enum { EXAMPLES = 8, LENGTH = 128, WIDTH = 1024, FLOATS = EXAMPLES * LENGTH * WIDTH };
    static uint8_t mask[EXAMPLES * LENGTH];
    static float delta[FLOATS], tokens[FLOATS], gradient[FLOATS];
    for (size_t token = 0; token < EXAMPLES * LENGTH; token += 16)
        gradient[token * WIDTH] = mask[token] = 1;
    rn_ascent ascent = {.examples = EXAMPLES,
                        .length = LENGTH,
                        .width = WIDTH,
                        .mask = mask,
                        .delta = delta,
                        .tokens = with_tokens ? tokens : NULL,
                        .step_size = 1,
                        .init = 0.1,
                        .radius = 0.5,
                        .rows = rn_fastest_rows(),
                        .threads = THREADS};
    OK(rn_ascent_run(&ascent, 0, 1, same_gradient, gradient));
    for (size_t example = 0; example < EXAMPLES; example++)
        CHECK(delta[example * LENGTH * WIDTH] > 0);
}

static bool all_are_working(void *started) {
    return atomic_load((atomic_int *)started) == THREADS;
}

static rn_status work_until_stopped(void *context, size_t index) {
    (void)index;
    rn_cancel *cancel = context;
    atomic_fetch_add((atomic_int *)cancel->context, 1);
    for (;;)
        RN_TRY(rn_cancel_check(cancel));
}

static void check_interruption(void) {
    atomic_int started = 0;
    rn_cancel cancel;
    rn_cancel_init(&cancel, all_are_working, &started);
    CHECK(rn_parallel_for(100, THREADS, work_until_stopped, &cancel, &cancel) == RN_INTERRUPTED && started == THREADS);
}

static void check_word_finding(void) {
    static rn_text texts[WORDS * 2];
    for (size_t i = 0; i < COUNT(texts); i++)
        texts[i] = rn_slice(text_of("a tuba but abut at tbua"), i % 7, 23 - i % 5);
    finder_file file = sound_finder_file();
    small_finder loaded;
    rn_texts alone = {0}, shared = {0};
    OK(load_finder(&loaded, &file));
    OK(rn_finder_encode_all(&loaded.finder, texts, COUNT(texts), NULL, 1, &alone, NULL));
    OK(rn_finder_encode_all(&loaded.finder, texts, COUNT(texts), NULL, THREADS, &shared, NULL));
    CHECK(rn_text_equal(rn_view(&alone.bytes), rn_view(&shared.bytes)));
    rn_texts_free(&alone);
    rn_texts_free(&shared);
    free_finder(&loaded);
}

int main(void) {
    check_word_finding();
    for (uint8_t surface = 0; surface < RN_SURFACE_COUNT; surface++) {
        check_sharing(surface, KEEPS_CASE);
        check_sharing(surface, FOLDS | REDUCES);
    }
    for (rn_surface_kind kind = RN_ED1; kind <= RN_PERMUTATION; kind++) {
        check_clustering(kind, 0);
        check_clustering(kind, 0.3);
    }
    check_ascent(false);
    check_ascent(true);
    check_interruption();
    return 0;
}
