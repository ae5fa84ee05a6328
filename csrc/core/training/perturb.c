#include "core/training/perturb.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/random.h"

/* Starting and joining a thread costs about as much as a step over this many floats. */
enum { FLOATS_PER_THREAD = 1 << 19 };

typedef struct {
    const rn_ascent *ascent;
    const float *gradient;
    uint64_t seed;
    double *token_norms; /* examples x length, for TAVAT's update */
} batch_work;

/* `token` counts through the whole batch, so that it indexes the mask and, times the width, the floats. */
#define FOR_REAL_TOKENS(token, ascent, example)                                                                        \
    for (size_t token = (example) * (ascent)->length; token < ((example) + 1) * (ascent)->length; token++)             \
        if ((ascent)->mask[token])

static bool is_magnitude(double value) {
    return value >= 0 && value <= FLT_MAX;
}

static rn_status check(const rn_ascent *ascent) {
    bool valid = is_magnitude(ascent->step_size) && is_magnitude(ascent->init) &&
                 (is_magnitude(ascent->radius) || ascent->radius == INFINITY) && !(ascent->tokens && ascent->max_norm);
    return valid ? RN_OK : RN_BAD_ARGUMENT;
}

static rn_status for_each_example(rn_task task, batch_work *work) {
    const rn_ascent *ascent = work->ascent;
    size_t worthwhile = ascent->examples * ascent->length * ascent->width / FLOATS_PER_THREAD;
    unsigned threads = worthwhile < ascent->threads ? (unsigned)worthwhile : ascent->threads;
    return rn_parallel_for(ascent->examples, threads, task, work, ascent->cancel);
}

static void scale_example(const rn_ascent *ascent, float *values, size_t example, double factor) {
    FOR_REAL_TOKENS(token, ascent, example) {
        ascent->rows->scale(values + token * ascent->width, (float)factor, ascent->width);
    }
}

static double example_norm(const rn_ascent *ascent, const float *values, size_t example) {
    double squares = 0;
    FOR_REAL_TOKENS(token, ascent, example) {
        squares += ascent->rows->squares(values + token * ascent->width, ascent->width);
    }
    return sqrt(squares);
}

/* step_size / norm can be too large or too small for a float, so it is applied as a power of two and the rest. */
typedef struct {
    float first, second;
} step_factors;

static step_factors normalising(double step_size, double norm) {
    double first = norm < 0x1p-40 ? 0x1p100 : norm > 0x1p40 ? 0x1p-100 : 1;
    return (step_factors){(float)first, (float)(step_size / (norm * first))};
}

static void fill_uniform(float *row, size_t width, float magnitude, rn_random *random) {
    for (size_t i = 0; i < width; i += 2) {
        uint64_t bits = rn_random_next(random);
        row[i] = ((float)(int32_t)(bits >> 40) * 0x1p-23f - 1) * magnitude;
        if (i + 1 < width)
            row[i + 1] = ((float)(int32_t)(bits & 0xFFFFFF) * 0x1p-23f - 1) * magnitude;
    }
}

static rn_status start_example(void *context, size_t example) {
    const batch_work *work = context;
    const rn_ascent *ascent = work->ascent;
    size_t width = ascent->width, real = 0;
    memset(ascent->delta + example * ascent->length * width, 0, ascent->length * width * sizeof(float));
    FOR_REAL_TOKENS(token, ascent, example) {
        real++;
    }
    if (ascent->init == 0 || real * width == 0)
        return RN_OK;

    double magnitude = ascent->max_norm ? ascent->init : ascent->init / sqrt((double)(real * width));
    rn_random random = rn_random_stream(work->seed, example);
    FOR_REAL_TOKENS(token, ascent, example) {
        float *row = ascent->delta + token * width;
        fill_uniform(row, width, (float)magnitude, &random);
        if (ascent->max_norm)
            ascent->rows->add_sign(row, row, 0, (float)ascent->radius, width); /* A step of zero only clamps. */
    }
    if (!ascent->max_norm && ascent->init > ascent->radius) {
        double norm = example_norm(ascent, ascent->delta, example);
        if (norm > ascent->radius)
            scale_example(ascent, ascent->delta, example, ascent->radius / norm);
    }
    return RN_OK;
}

/* Returns the norm of the example's delta after the step. */
static double step_l2(const batch_work *work, size_t example, double gradient_norm) {
    const rn_ascent *ascent = work->ascent;
    step_factors step = normalising(ascent->step_size, gradient_norm);
    double squares = 0;
    FOR_REAL_TOKENS(token, ascent, example) {
        size_t at = token * ascent->width;
        squares +=
            ascent->rows->add_scaled(ascent->delta + at, work->gradient + at, step.first, step.second, ascent->width);
    }
    return sqrt(squares);
}

static rn_status step_example(void *context, size_t example) {
    const batch_work *work = context;
    const rn_ascent *ascent = work->ascent;
    double gradient_norm = example_norm(ascent, work->gradient, example);
    if (gradient_norm == 0 || !isfinite(gradient_norm))
        return RN_OK;
    if (ascent->max_norm) {
        FOR_REAL_TOKENS(token, ascent, example) {
            size_t at = token * ascent->width;
            ascent->rows->add_sign(ascent->delta + at, work->gradient + at, (float)ascent->step_size,
                                   (float)ascent->radius, ascent->width);
        }
        return RN_OK;
    }
    double norm = step_l2(work, example, gradient_norm);
    if (norm > ascent->radius)
        scale_example(ascent, ascent->delta, example, ascent->radius / norm);
    return RN_OK;
}

static rn_status project_example_jointly(void *context, size_t example) {
    const rn_ascent *ascent = ((const batch_work *)context)->ascent;
    if (ascent->radius == INFINITY)
        return RN_OK;
    double squares = 0;
    FOR_REAL_TOKENS(token, ascent, example) {
        size_t at = token * ascent->width;
        squares += ascent->rows->squares_of_sum(ascent->delta + at, ascent->tokens + at, ascent->width);
    }
    double norm = sqrt(squares);
    if (norm > ascent->radius) {
        scale_example(ascent, ascent->delta, example, ascent->radius / norm);
        scale_example(ascent, ascent->tokens, example, ascent->radius / norm);
    }
    return RN_OK;
}

static rn_status step_example_and_tokens(void *context, size_t example) {
    const batch_work *work = context;
    const rn_ascent *ascent = work->ascent;
    const rn_row_kernels *rows = ascent->rows;
    size_t width = ascent->width;
    double *norms = work->token_norms; /* First of each token's gradient, then of its perturbation. */

    double squares = 0;
    FOR_REAL_TOKENS(token, ascent, example) {
        double token_squares = rows->squares(work->gradient + token * width, width);
        squares += token_squares;
        norms[token] = sqrt(token_squares);
    }
    if (squares == 0 || !isfinite(squares))
        return RN_OK;
    step_l2(work, example, sqrt(squares));

    double largest = 0;
    FOR_REAL_TOKENS(token, ascent, example) {
        step_factors step = norms[token] > 0 ? normalising(ascent->step_size, norms[token]) : (step_factors){0, 0};
        size_t at = token * width;
        norms[token] = sqrt(rows->add_scaled(ascent->tokens + at, work->gradient + at, step.first, step.second, width));
        largest = fmax(largest, norms[token]);
    }
    if (largest > 0) {
        FOR_REAL_TOKENS(token, ascent, example) {
            rows->scale(ascent->tokens + token * width, (float)(norms[token] / largest), width);
        }
    }
    return project_example_jointly(context, example);
}

rn_status rn_ascent_start(const rn_ascent *ascent, uint64_t seed) {
    RN_TRY(check(ascent));
    return for_each_example(start_example, &(batch_work){.ascent = ascent, .seed = seed});
}

rn_status rn_ascent_step(const rn_ascent *ascent, const float *gradient) {
    RN_TRY(check(ascent));
    batch_work work = {.ascent = ascent, .gradient = gradient};
    if (!ascent->tokens)
        return for_each_example(step_example, &work);
    work.token_norms = rn_allocate(ascent->examples * ascent->length, sizeof *work.token_norms);
    if (!work.token_norms)
        return RN_NO_MEMORY;
    rn_status status = for_each_example(step_example_and_tokens, &work);
    free(work.token_norms);
    return status;
}

rn_status rn_ascent_project_jointly(const rn_ascent *ascent) {
    RN_TRY(check(ascent));
    if (!ascent->tokens)
        return RN_BAD_ARGUMENT;
    return for_each_example(project_example_jointly, &(batch_work){.ascent = ascent});
}

rn_status rn_ascent_run(const rn_ascent *ascent, uint64_t seed, size_t ascents, rn_gradient_source source,
                        void *context) {
    RN_TRY(rn_ascent_start(ascent, seed));
    for (size_t done = 0; done < ascents; done++) {
        const float *gradient;
        RN_TRY(source(context, &gradient));
        RN_TRY(rn_ascent_step(ascent, gradient));
    }
    return RN_OK;
}
