/* Under the sanitizers, with buffers of the exact size, so that a vector loop that runs past a row is caught. */
#include <math.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/training/perturb.h"
#include "tests/check.h"

static size_t floats(const rn_ascent *ascent) {
    return ascent->examples * ascent->length * ascent->width;
}

static float *zeros(const rn_ascent *ascent) {
    float *values = rn_allocate(floats(ascent), sizeof *values);
    CHECK(values);
    return values;
}

typedef struct {
    const rn_ascent *ascent;
    float *gradient;
    rn_random random;
    size_t calls, fail_at;
} source;

/* Padding gets NaN, which must never be read into a result. */
static rn_status random_gradient(void *context, const float **gradient) {
    source *from = context;
    if (++from->calls == from->fail_at)
        return RN_CALLBACK_FAILED;
    for (size_t i = 0; i < floats(from->ascent); i++)
        from->gradient[i] =
            from->ascent->mask[i / from->ascent->width] ? rn_random_below(&from->random, 99) - 40.5f : NAN;
    *gradient = from->gradient;
    return RN_OK;
}

/* Runs the loop, checks that it ended on the ball's edge and off the padding, and returns delta plus tokens. */
static float *run(rn_ascent ascent, bool with_tokens) {
    ascent.delta = zeros(&ascent);
    ascent.tokens = with_tokens ? zeros(&ascent) : NULL;
    source from = {.ascent = &ascent, .gradient = zeros(&ascent)};
    CHECK(rn_ascent_run(&ascent, 1, 2, random_gradient, &from) == RN_OK && from.calls == 2);

    for (size_t example = 0, i = 0; example < ascent.examples; example++) {
        double squares = 0, largest = 0;
        for (; i < (example + 1) * ascent.length * ascent.width; i++) {
            ascent.delta[i] += with_tokens ? ascent.tokens[i] : 0;
            CHECK(ascent.mask[i / ascent.width] || ascent.delta[i] == 0);
            squares += (double)ascent.delta[i] * ascent.delta[i];
            largest = fmax(largest, fabs(ascent.delta[i]));
        }
        CHECK(fabs((ascent.max_norm ? largest : sqrt(squares)) - ascent.radius) < 1e-6);
    }
    free(ascent.tokens);
    free(from.gradient);
    return ascent.delta;
}

static void check_versions_agree(size_t examples, size_t length, size_t width) {
    uint8_t *mask = rn_allocate(examples * length, 1);
    CHECK(mask);
    for (size_t i = 0; i < examples * length; i++)
        mask[i] = i % 3 != 1;
    for (int kind = 0; kind < 3; kind++) {
        rn_ascent ascent = {.examples = examples,
                            .length = length,
                            .width = width,
                            .mask = mask,
                            .max_norm = kind == 1,
                            .step_size = 1,
                            .init = 0.5,
                            .radius = 0.25,
                            .rows = rn_portable_rows(),
                            .threads = 1};
        float *portable = run(ascent, kind == 2);
        ascent.rows = rn_fastest_rows();
        ascent.threads = 3;
        float *fastest = run(ascent, kind == 2);
        CHECK(memcmp(portable, fastest, floats(&ascent) * sizeof(float)) == 0);
        free(portable);
        free(fastest);
    }
    free(mask);
}

static bool always(void *context) {
    (void)context;
    return true;
}

static void check_failures(void) {
    float delta[2], gradient[2];
    rn_ascent ascent = {.examples = 1,
                        .length = 1,
                        .width = 2,
                        .mask = (uint8_t[]){1},
                        .delta = delta,
                        .step_size = 1,
                        .radius = INFINITY,
                        .rows = rn_fastest_rows()};
    source from = {.ascent = &ascent, .gradient = gradient, .fail_at = 2};
    CHECK(rn_ascent_run(&ascent, 0, 9, random_gradient, &from) == RN_CALLBACK_FAILED && from.calls == 2);
    CHECK(rn_ascent_project_jointly(&ascent) == RN_BAD_ARGUMENT);

    rn_cancel cancel;
    rn_cancel_init(&cancel, always, NULL);
    cancel.next_poll = 0;
    ascent.cancel = &cancel;
    CHECK(rn_ascent_step(&ascent, gradient) == RN_INTERRUPTED);
    ascent.step_size = -1;
    CHECK(rn_ascent_step(&ascent, gradient) == RN_BAD_ARGUMENT);
}

int main(void) {
    for (size_t width = 1; width <= 73; width++)
        check_versions_agree(2, 3, width);
    check_versions_agree(4, 400, 769); /* Large enough for threads. */
    check_failures();
    return 0;
}
