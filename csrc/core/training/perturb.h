/* Projected gradient ascent on a batch of embedding perturbations, in place. Every norm is per example. Results do not
 * depend on the number of threads, on the row kernels or on padding. */
#ifndef RN_PERTURB_H
#define RN_PERTURB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/parallel.h"
#include "core/base/status.h"
#include "core/training/perturb_rows.h"

typedef struct {
    size_t examples, length, width;
    const uint8_t *mask; /* examples x length; zero on padding */
    float *delta;        /* examples x length x width */
    float *tokens;       /* TAVAT's token-level perturbation, shaped like delta, or NULL. It needs the L2 norm. */

    bool max_norm; /* L-infinity in place of L2 */
    double step_size, init;
    double radius; /* INFINITY for no projection */

    const rn_row_kernels *rows;
    unsigned threads; /* at most; a small batch gets fewer */
    rn_cancel *cancel;
} rn_ascent;

/* Fills delta with a random start inside the radius, and with zero on padding. It leaves `tokens` alone. */
rn_status rn_ascent_start(const rn_ascent *ascent, uint64_t seed);

/* One normalised step along `gradient`, then the projection. With `tokens` it is TAVAT's update. Padding is neither
 * read nor written, and an example whose gradient is zero or not finite does not move. */
rn_status rn_ascent_step(const rn_ascent *ascent, const float *gradient);

/* Shrinks delta and `tokens` together until their sum is inside the radius. */
rn_status rn_ascent_project_jointly(const rn_ascent *ascent);

/* Points `gradient` at the gradient for the current perturbation. The memory must last until the next call. */
typedef rn_status (*rn_gradient_source)(void *context, const float **gradient);

/* The start, then `ascents` times a gradient and a step. A failure of `source` ends the loop and is returned. */
rn_status rn_ascent_run(const rn_ascent *ascent, uint64_t seed, size_t ascents, rn_gradient_source source,
                        void *context);

#endif
