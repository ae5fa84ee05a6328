#include "core/training/flood.h"

#include <math.h>
#include <string.h>

#include "core/training/perturb_rows.h"

enum { EXAMPLES_PER_CANCEL_CHECK = 256 };

/* Returns one example's loss and writes `weight` times its gradient. The true class's entry is minus the sum of the
 * others, not p - 1, which is zero in single precision on a confident example and would bend the attack's direction. */
static double cross_entropy(const float *logits, size_t classes, size_t label, double weight, float *gradient) {
    double largest = logits[0];
    for (size_t i = 1; i < classes; i++)
        largest = logits[i] > largest ? logits[i] : largest;

    double own = exp(logits[label] - largest), others = 0;
    for (size_t i = 0; i < classes; i++)
        others += i == label ? 0 : exp(logits[i] - largest);
    double share = weight / (own + others);
    for (size_t i = 0; i < classes; i++)
        gradient[i] = (float)(share * (i == label ? -others : exp(logits[i] - largest)));
    return own == 1 ? log1p(others) : log(own + others) - (logits[label] - largest);
}

rn_status rn_flooded_cross_entropy(const float *logits, const int64_t *labels, size_t examples, size_t classes,
                                   double level, float *gradient, rn_flooded_loss *loss, rn_cancel *cancel) {
    if (!(level >= 0) || !isfinite(level))
        return RN_BAD_ARGUMENT;
    size_t counted = 0;
    for (size_t i = 0; i < examples; i++)
        counted += labels[i] != RN_IGNORED_LABEL;

    double sum = 0;
    for (size_t i = 0; i < examples; i++) {
        if (i % EXAMPLES_PER_CANCEL_CHECK == 0)
            RN_TRY(rn_cancel_check(cancel));
        int64_t label = labels[i];
        if (label == RN_IGNORED_LABEL)
            memset(gradient + i * classes, 0, classes * sizeof *gradient);
        else if (label < 0 || (uint64_t)label >= classes)
            return RN_BAD_ARGUMENT;
        else
            sum += cross_entropy(logits + i * classes, classes, (size_t)label, 1.0 / (double)counted,
                                 gradient + i * classes);
    }
    loss->raw = counted ? sum / (double)counted : 0;
    loss->flooded = loss->raw < level;
    if (loss->flooded)
        rn_fastest_rows()->scale(gradient, -1, examples * classes);
    return RN_OK;
}
