#include <math.h>

#include "core/training/swaps.h"
#include "tests/check.h"

int main(void) {
    /* One example of three tokens, and embeddings of width 1. The second word has two tokens. */
    float gradient[] = {1, -1, -2};
    const float embeddings[] = {0, 1, 3, -2};
    rn_word_place places[] = {{0, 0, 1}, {0, 1, 3}};
    int64_t first_options[] = {0, 3, 5}, first_tokens[] = {0, 1, 2, 4, 6, 7}, tokens[] = {0, 1, 1, 2, 0, 0, 3};
    int64_t budget = 2, chosen[2];
    rn_swap_choice choice = {1, 3, 1, 4,      gradient,      embeddings,   &budget,
                             2, 5, 7, places, first_options, first_tokens, tokens};

    OK(rn_choose_swaps(&choice, chosen, NULL));
    CHECK(chosen[0] == 2 && chosen[1] == 4);
    budget = 1; /* The gains are 2 and 6. */
    OK(rn_choose_swaps(&choice, chosen, NULL));
    CHECK(chosen[0] == RN_NO_SWAP && chosen[1] == 4);
    gradient[2] = NAN;
    OK(rn_choose_swaps(&choice, chosen, NULL));
    CHECK(chosen[0] == 2 && chosen[1] == RN_NO_SWAP);

    int64_t *indices[] = {&places[1].example, &places[1].start, &places[1].end,   &first_options[1],
                          &first_options[2],  &first_tokens[0], &first_tokens[5], &tokens[6]};
    const int64_t wrong[] = {-1, 99, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < COUNT(indices); i++)
        for (size_t j = 0; j < COUNT(wrong); j++) {
            int64_t right = *indices[i];
            *indices[i] = wrong[j];
            CHECK(rn_choose_swaps(&choice, chosen, NULL) == RN_BAD_ARGUMENT);
            *indices[i] = right;
        }

    choice.word_count = choice.option_count = choice.token_count = 0;
    OK(rn_choose_swaps(&choice, chosen, NULL));
    return 0;
}
