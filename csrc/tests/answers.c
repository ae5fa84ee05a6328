/* Prints clusters, decoded words and the bits of what was computed on the way. Every platform must print the same:
 * `make test-arm` and `make test-windows` compare. */
#include <inttypes.h>

#include "core/clustering/cluster.h"
#include "core/decoding/decode.h"
#include "core/lexicon/ranking.h"
#include "core/training/perturb.h"
#include "tests/small_finder.h"

enum { WORDS = 4000, LONGEST = 7, WIDTH = 40, TEXTS = 600, TEXT_WORDS = 12, THREADS = 3 };

static rn_random generator;

static size_t below(size_t bound) {
    return (size_t)rn_random_below(&generator, bound);
}

static void fill(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)below(2001) / 1000 - 1;
}

static void print_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    printf(" %" PRIx64, bits);
}

static void print_line(const char *title, rn_text text) {
    printf("%s %.*s\n", title, (int)text.length, text.bytes);
}

/* One letter is beyond ASCII, as `char` has a sign on x86 and none on Arm. Weights repeat, so that there are ties. */
static void make_words(rn_texts *words, double *weights) {
    for (size_t word = 0; word < WORDS; word++) {
        for (size_t left = 3 + below(LONGEST - 2); left > 0; left--)
            OK(rn_append_points(&words->bytes, &(const uint32_t[]){'a', 'b', 't', 'u', 0xE9}[below(5)], 1));
        OK(rn_texts_finish(words));
        weights[word] = 1 / (double)(word / 3 + 1);
    }
}

static void make_texts(const rn_texts *words, rn_texts *texts) {
    for (size_t text = 0; text < TEXTS; text++) {
        for (size_t i = 0; i < TEXT_WORDS; i++) {
            OK(rn_append(&texts->bytes, rn_texts_get(words, below(1 + below(WORDS)))));
            OK(rn_append(&texts->bytes, text_of(below(6) ? " " : ", ")));
        }
        OK(rn_texts_finish(texts));
    }
}

/* The decoder learns from the first half of the texts, and decodes all. */
static void print_decoded(const rn_lexicon *lexicon, const uint32_t *representatives, const rn_text *texts) {
    static float priors[WORDS];
    for (size_t word = 0; word < lexicon->count; word++)
        priors[word] = 0.1f / (float)(word + 1);
    rn_encoder encoder;
    rn_bigrams bigrams = {0};
    rn_ngram model;
    OK(rn_encoder_init(&encoder, lexicon, NULL, representatives, false));
    OK(rn_count_bigrams(&encoder, texts, TEXTS / 2, text_of("aba tub 5\nbut tab 90"), &bigrams, NULL));
    OK(rn_ngram_init(&model, &encoder, SMOOTHING, priors, bigrams.items, bigrams.length, NULL));
    rn_decoding decoding = {.model = &model, .unknown = UNKNOWN};
    rn_bytes encoded = {0}, decoded = {0};
    for (size_t i = 0; i < TEXTS; i++) {
        encoded.length = decoded.length = 0;
        OK(rn_encode(&encoder, texts[i], UNKNOWN, &encoded, NULL));
        OK(rn_decode_text(&decoding, rn_view(&encoded), &decoded, NULL));
        print_line("decoded", rn_view(&decoded));
        OK(rn_weigh_block(&decoding, rn_view(&encoded), (rn_span){0, encoded.length}, NULL));
        printf("chance");
        print_bits(decoding.chances.items[TEXT_WORDS / 2].chances[0]);
        printf("\n");
    }
    free(encoded.items);
    free(decoded.items);
    free(bigrams.items);
    rn_decoding_free(&decoding);
    rn_ngram_free(&model);
    rn_encoder_free(&encoder);
}

static void print_encoders(rn_surface_kind kind, const rn_text *words, const double *weights, const rn_text *texts) {
    static uint32_t rows[WORDS], representatives[WORDS];
    static float values[WORDS * WIDTH];
    static const uint8_t kept[WORDS];
    for (uint32_t word = 0; word < WORDS; word++)
        rows[word] = word % 5 ? word : RN_NO_WORD;
    fill(values, COUNT(values));
    rn_vectors vectors = {rows, values, WORDS, WIDTH};
    rn_surface surface;
    rn_ranking ranking;
    rn_lexicon lexicon;
    OK(small_surface(&surface, kind, RN_SPLIT_WORDS, 0, text_of("abtué")));
    OK(rn_rank(&ranking, &surface, words, weights, WORDS, WORDS, NULL));
    OK(rn_lexicon_init(&lexicon, &surface, rn_view(&ranking.text), ranking.weights.items, ranking.weights.length,
                       NULL));
    for (unsigned tenths = 0; tenths < 9; tenths += 3) {
        OK(rn_cluster(&lexicon, tenths / 10.0, kept, tenths > 3 ? &vectors : NULL, NULL, THREADS, representatives,
                      NULL));
        for (uint32_t word = 0; word < lexicon.count; word++)
            printf("cluster %" PRIu32 " %" PRIu32 "\n", word, representatives[word]);
        print_decoded(&lexicon, representatives, texts);
    }
    rn_lexicon_free(&lexicon);
    rn_ranking_free(&ranking);
    rn_surface_free(&surface);
}

static void print_found_words(const rn_text *texts) {
    finder_file file = sound_finder_file();
    small_finder loaded;
    rn_texts found = {0};
    OK(load_finder(&loaded, &file));
    OK(rn_finder_encode_all(&loaded.finder, texts, TEXTS, THREADS, &found, NULL));
    for (size_t i = 0; i < TEXTS; i++)
        print_line("found", rn_texts_get(&found, i));
    rn_texts_free(&found);
    free_finder(&loaded);
}

static void print_ascent(void) {
    float delta[WIDTH] = {0}, gradient[WIDTH];
    rn_ascent ascent = {.examples = 1,
                        .length = 1,
                        .width = WIDTH,
                        .mask = (uint8_t[]){1},
                        .delta = delta,
                        .step_size = 0.3,
                        .radius = 0.5,
                        .rows = rn_fastest_rows()};
    for (size_t step = 0; step < 10; step++) {
        fill(gradient, WIDTH);
        OK(rn_ascent_step(&ascent, gradient));
        printf("ascent");
        for (size_t i = 0; i < WIDTH; i++)
            print_bits(delta[i]);
        printf("\n");
    }
}

int main(void) {
    static rn_text words[WORDS], texts[TEXTS];
    static double weights[WORDS];
    rn_texts word_list = {0}, text_list = {0};
    make_words(&word_list, weights);
    make_texts(&word_list, &text_list);
    for (size_t i = 0; i < WORDS; i++)
        words[i] = rn_texts_get(&word_list, i);
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = rn_texts_get(&text_list, i);
    print_encoders(RN_ED1, words, weights, texts);
    print_encoders(RN_PERMUTATION, words, weights, texts);
    print_found_words(texts);
    print_ascent();
    rn_texts_free(&word_list);
    rn_texts_free(&text_list);
    return 0;
}
