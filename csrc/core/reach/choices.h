/* Every way to take at most one option from each slot, lazily, by rising total cost. The first takes nothing. */
#ifndef RN_CHOICES_H
#define RN_CHOICES_H

#include <stdbool.h>

#include "core/base/memory.h"

#define RN_NO_BUDGET SIZE_MAX

typedef struct {
    size_t slot;
    size_t cost;       /* One or more. */
    size_t identifier; /* The caller's. */
    size_t next_slot;  /* The index of the first option of a later slot. */
    size_t most;       /* The largest cost that this option and later ones can add up to. */
} rn_option;

/* Start from zeroes, add the options slot by slot, call rn_choices_start, then rn_choices_next until it says no. */
typedef struct {
    RN_VECTOR(rn_option) options;
    rn_sizes taken; /* The current choice, as ascending indices into `options`. */
    size_t cost;    /* Its total cost. */
    size_t spent, budget;
    bool started;
} rn_choices;

static inline rn_status rn_choices_add(rn_choices *choices, size_t slot, size_t cost, size_t identifier) {
    return RN_PUSH(&choices->options, ((rn_option){slot, cost, identifier, 0, 0}));
}

static inline const rn_option *rn_choices_taken(const rn_choices *choices, size_t index) {
    return &choices->options.items[choices->taken.items[index]];
}

rn_status rn_choices_start(rn_choices *choices, size_t budget);
bool rn_choices_next(rn_choices *choices);
void rn_choices_free(rn_choices *choices);

#endif
