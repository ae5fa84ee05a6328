/* Drives the decoder over random and damaged inputs, for the sanitizers' sake, and checks it against itself. */
#include "core/base/random.h"
#include "core/decoding/pairs.h"
#include "tests/check.h"
#include "tests/invariants.h"

enum { WORDS = 26, TEXTS = 20 };

static const char *const GAPS[] = {" ", " ", " ", ", ", "-", "", " ? ", "😀"};

static void append_text(rn_bytes *out, rn_random *random) {
    for (size_t words = rn_random_below(random, 200); words > 0; words--) {
        OK(RN_PUSH(out, (char)((rn_random_below(random, 8) ? 'a' : 'A') + rn_random_below(random, WORDS))));
        OK(rn_append(out, text_of(GAPS[rn_random_below(random, COUNT(GAPS))])));
    }
}

/* Decoding keeps each word in its cluster. */
static void check_clusters_are_kept(const rn_ngram *model, rn_text text, rn_text without) {
    rn_decoding decoding = {.model = model, .unknown = UNKNOWN};
    rn_bytes encoded = {0}, decoded = {0}, again = {0};
    OK(rn_leave_out(model, &without, 1, &decoding.tokens, &decoding.left_out, NULL));
    OK(rn_encode(model->encoder, text, UNKNOWN, &encoded, NULL));
    OK(rn_decode_text(&decoding, rn_view(&encoded), &decoded, NULL));
    OK(rn_encode(model->encoder, rn_view(&decoded), UNKNOWN, &again, NULL));
    CHECK(rn_text_equal(rn_view(&again), rn_view(&encoded)));
    rn_decoding_free(&decoding);
    free(encoded.items);
    free(decoded.items);
    free(again.items);
}

static void check_pair_keeps_clusters(const rn_ngram *model, const rn_text texts[2]) {
    rn_decoding settings = {.model = model, .unknown = UNKNOWN};
    rn_pair_decoding pair = {.halves = {settings, settings}};
    rn_bytes encoded[2] = {{0}, {0}}, decoded = {0}, again = {0};
    for (size_t half = 0; half < 2; half++)
        OK(rn_encode(model->encoder, texts[half], UNKNOWN, &encoded[half], NULL));
    OK(rn_weigh_pair(&pair, (rn_text[]){rn_view(&encoded[0]), rn_view(&encoded[1])}, texts, NULL));
    for (size_t half = 0; half < 2; half++) {
        decoded.length = again.length = 0;
        OK(rn_write_half(&pair, half, rn_view(&encoded[half]), &decoded, NULL));
        OK(rn_encode(model->encoder, rn_view(&decoded), UNKNOWN, &again, NULL));
        CHECK(rn_text_equal(rn_view(&again), rn_view(&encoded[half])));
        free(encoded[half].items);
    }
    rn_pair_decoding_free(&pair);
    free(decoded.items);
    free(again.items);
}

static void check_world(const rn_lexicon *lexicon, uint64_t seed) {
    rn_random random = rn_random_stream(seed, 0);
    uint32_t representatives[WORDS], clusters = 1 + (uint32_t)rn_random_below(&random, 4);
    float priors[WORDS];
    for (uint32_t word = 0; word < WORDS; word++) {
        representatives[word] = word < clusters ? word : (uint32_t)rn_random_below(&random, clusters);
        priors[word] = rn_random_below(&random, 9) ? (float)rn_random_below(&random, 3) / 100 : RN_KEPT;
    }
    rn_encoder encoder;
    OK(rn_encoder_init(&encoder, lexicon, NULL, representatives, seed % 2));
    rn_texts list = {0};
    rn_text texts[TEXTS];
    for (size_t i = 0; i < TEXTS; i++) {
        append_text(&list.bytes, &random);
        OK(rn_texts_finish(&list));
    }
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = rn_texts_get(&list, i);
    rn_bigrams bigrams = {0};
    CHECK(rn_count_bigrams(&encoder, texts, 0, text_of("a b"), &bigrams, NULL) == RN_BAD_BIGRAMS);
    OK(rn_count_bigrams(&encoder, texts, seed % TEXTS, text_of("a b 5\nb a 90\nzz a 2\na z 7"), &bigrams, NULL));
    for (size_t i = 0; i < TEXTS; i++) {
        rn_ngram model;
        rn_status status = rn_ngram_init(&model, &encoder, SMOOTHING, priors, bigrams.items, bigrams.length, NULL);
        CHECK(status == RN_OK || (status == RN_BAD_BIGRAMS && i >= TEXTS / 2));
        if (status == RN_OK) {
            rn_text without = texts[rn_random_below(&random, TEXTS)];
            check_clusters_are_kept(&model, texts[i], without);
            check_pair_keeps_clusters(&model, (rn_text[]){texts[i], without});
            check_decoding(&model, texts[i], without);
        }
        rn_ngram_free(&model);
        if (i + 1 >= TEXTS / 2)
            ((uint8_t *)bigrams.items)[rn_random_below(&random, bigrams.length * sizeof(rn_bigram))] =
                (uint8_t)rn_random_below(&random, 256);
    }
    free(bigrams.items);
    rn_texts_free(&list);
    rn_encoder_free(&encoder);
}

int main(void) {
    char words[2 * WORDS];
    double weights[WORDS];
    for (int word = 0; word < WORDS; word++) {
        words[2 * word] = (char)('a' + word);
        words[2 * word + 1] = '\n';
        weights[word] = WORDS - word;
    }
    rn_surface surface;
    rn_lexicon lexicon;
    OK(small_surface(&surface, RN_ED1, RN_SPLIT_WORDS, 0, text_of("ab")));
    OK(rn_lexicon_init(&lexicon, &surface, (rn_text){words, sizeof words}, weights, WORDS, NULL));
    for (uint64_t seed = 0; seed < 100; seed++)
        check_world(&lexicon, seed);
    rn_lexicon_free(&lexicon);
    rn_surface_free(&surface);
    return 0;
}
