#include <math.h>

#include "core/training/flood.h"
#include "tests/check.h"

static bool near(double found, double expected) {
    return fabs(found - expected) < 1e-6;
}

int main(void) {
    const float logits[] = {1e30f, 1e30f, NAN, NAN};
    float gradient[4];
    rn_flooded_loss loss;

    int64_t labels[] = {1, RN_IGNORED_LABEL};
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, 0.5, gradient, &loss, NULL) == RN_OK);
    CHECK(near(loss.raw, log(2)) && !loss.flooded);
    CHECK(near(gradient[0], 0.5) && near(gradient[1], -0.5) && gradient[2] == 0 && gradient[3] == 0);

    /* A tie is not flooded. */
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, loss.raw, gradient, &loss, NULL) == RN_OK && !loss.flooded);
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, 1, gradient, &loss, NULL) == RN_OK && loss.flooded);
    CHECK(near(gradient[0], -0.5) && near(gradient[1], 0.5));
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, -1, gradient, &loss, NULL) == RN_BAD_ARGUMENT);

    /* A diverged model must show in the loss, or a GradScaler would not skip the step. */
    labels[1] = 0;
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, 1, gradient, &loss, NULL) == RN_OK);
    CHECK(isnan(loss.raw) && isnan(gradient[2]) && !loss.flooded);

    labels[1] = 2;
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, 0, gradient, &loss, NULL) == RN_BAD_ARGUMENT);
    labels[1] = -1;
    CHECK(rn_flooded_cross_entropy(logits, labels, 2, 2, 0, gradient, &loss, NULL) == RN_BAD_ARGUMENT);
    return 0;
}
