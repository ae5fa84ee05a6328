/* Choosing the word swaps that raise a loss most, to first order.
 *
 * A word's vector is the mean of its tokens' embeddings, and its gradient is the sum of theirs. Swapping it gains
 * (the synonym's vector - its own) . gradient. */
#ifndef RN_SWAPS_H
#define RN_SWAPS_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/parallel.h"
#include "core/base/status.h"

#define RN_NO_SWAP (-1)

/* A word is tokens `start` to `end` - 1 of an example. */
typedef struct {
    int64_t example, start, end;
} rn_word_place;

typedef struct {
    size_t examples, length, width, vocabulary;
    const float *gradient;   /* examples x length x width */
    const float *embeddings; /* vocabulary x width */
    const int64_t *budgets;  /* for each example, the most words to swap */

    size_t word_count, option_count, token_count;
    const rn_word_place *places;  /* in the order of their examples */
    const int64_t *first_options; /* word_count + 1 bounds. A word's first option is the word itself. */
    const int64_t *first_tokens;  /* option_count + 1 bounds */
    const int64_t *tokens;
} rn_swap_choice;

/* Writes each word's option, or RN_NO_SWAP. In each example it takes the words whose best options gain most, up to the
 * budget, and only gains that are finite and above zero. Ties go to the earlier word and option. Indices that are out
 * of range or out of order are RN_BAD_ARGUMENT. */
rn_status rn_choose_swaps(const rn_swap_choice *choice, int64_t *chosen, rn_cancel *cancel);

#endif
