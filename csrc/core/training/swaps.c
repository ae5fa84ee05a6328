#include "core/training/swaps.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"

/* Independent partial sums, which a compiler may keep in vector registers without changing the result. */
enum { LANES = 16 };

typedef struct {
    double gain;
    size_t word;
    int64_t option;
} best_swap;

static bool rises_to(const int64_t *bounds, size_t count, size_t last) {
    for (size_t i = 0; i < count; i++)
        if (bounds[i] >= bounds[i + 1])
            return false;
    return bounds[0] == 0 && (uint64_t)bounds[count] == last;
}

static bool is_sound(const rn_swap_choice *choice) {
    for (size_t i = 0; i < choice->word_count; i++) {
        rn_word_place place = choice->places[i];
        if (place.example < (i ? choice->places[i - 1].example : 0) || (uint64_t)place.example >= choice->examples ||
            place.start < 0 || place.start >= place.end || (uint64_t)place.end > choice->length)
            return false;
    }
    for (size_t i = 0; i < choice->token_count; i++)
        if ((uint64_t)choice->tokens[i] >= choice->vocabulary)
            return false;
    return rises_to(choice->first_options, choice->word_count, choice->option_count) &&
           rises_to(choice->first_tokens, choice->option_count, choice->token_count);
}

static double dot(const float *first, const float *second, size_t width) {
    float lanes[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += first[i + lane] * second[i + lane];
    double sum = 0;
    for (; i < width; i++)
        sum += first[i] * second[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static double score_of(const rn_swap_choice *choice, int64_t option, const float *gradient) {
    int64_t first = choice->first_tokens[option], end = choice->first_tokens[option + 1];
    double sum = 0;
    for (int64_t i = first; i < end; i++)
        sum += dot(choice->embeddings + (size_t)choice->tokens[i] * choice->width, gradient, choice->width);
    return sum / (double)(end - first);
}

/* `gradient` is room for one row. */
static best_swap best_for(const rn_swap_choice *choice, size_t word, float *gradient) {
    rn_word_place place = choice->places[word];
    memset(gradient, 0, choice->width * sizeof *gradient);
    for (int64_t token = place.start; token < place.end; token++) {
        const float *row = choice->gradient + ((size_t)place.example * choice->length + (size_t)token) * choice->width;
        for (size_t i = 0; i < choice->width; i++)
            gradient[i] += row[i];
    }
    int64_t own = choice->first_options[word];
    double own_score = score_of(choice, own, gradient);
    best_swap best = {0, word, RN_NO_SWAP};
    for (int64_t option = own + 1; option < choice->first_options[word + 1]; option++) {
        double gain = score_of(choice, option, gradient) - own_score;
        if (gain > best.gain && isfinite(gain))
            best = (best_swap){gain, word, option};
    }
    return best;
}

static int by_falling_gain(const void *left, const void *right) {
    const best_swap *a = left, *b = right;
    return a->gain != b->gain ? (a->gain > b->gain ? -1 : 1) : (a->word > b->word) - (a->word < b->word);
}

static rn_status choose(const rn_swap_choice *choice, int64_t *chosen, best_swap *best, float *gradient,
                        rn_cancel *cancel) {
    for (size_t word = 0; word < choice->word_count;) {
        RN_TRY(rn_cancel_check(cancel));
        int64_t example = choice->places[word].example;
        size_t count = 0;
        for (; word < choice->word_count && choice->places[word].example == example; word++)
            best[count++] = best_for(choice, word, gradient);
        qsort(best, count, sizeof *best, by_falling_gain);
        for (size_t rank = 0; rank < count; rank++)
            chosen[best[rank].word] = (int64_t)rank < choice->budgets[example] ? best[rank].option : RN_NO_SWAP;
    }
    return RN_OK;
}

rn_status rn_choose_swaps(const rn_swap_choice *choice, int64_t *chosen, rn_cancel *cancel) {
    if (!is_sound(choice))
        return RN_BAD_ARGUMENT;
    best_swap *best = rn_allocate(choice->word_count, sizeof *best);
    float *gradient = rn_allocate(choice->width, sizeof *gradient);
    rn_status status = best && gradient ? choose(choice, chosen, best, gradient, cancel) : RN_NO_MEMORY;
    free(best);
    free(gradient);
    return status;
}
