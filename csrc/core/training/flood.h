/* The flooded cross-entropy, |loss - level| + level, and its gradient. */
#ifndef RN_FLOOD_H
#define RN_FLOOD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/parallel.h"
#include "core/base/status.h"

/* PyTorch's label for an example that does not count. */
#define RN_IGNORED_LABEL (-100)

typedef struct {
    double raw;   /* The mean over the examples that count; zero if none does. */
    bool flooded; /* raw < level: the gradient is that of the raw loss, negated. */
} rn_flooded_loss;

/* `logits` and `gradient` are examples x classes. A label that is no class and not ignored is RN_BAD_ARGUMENT. */
rn_status rn_flooded_cross_entropy(const float *logits, const int64_t *labels, size_t examples, size_t classes,
                                   double level, float *gradient, rn_flooded_loss *loss, rn_cancel *cancel);

#endif
