/* Arithmetic on one token's row of floats, in a portable and an AVX2 version that agree bit for bit. */
#ifndef RN_PERTURB_ROWS_H
#define RN_PERTURB_ROWS_H

#include <stddef.h>

/* No sum of squares overflows or vanishes: it is finite exactly when every entry is, and zero exactly when all are. */
typedef struct {
    const char *name;
    double (*squares)(const float *row, size_t width);
    double (*squares_of_sum)(const float *row, const float *other, size_t width);
    /* row += (direction * first) * second. Returns the new row's sum of squares. */
    double (*add_scaled)(float *row, const float *direction, float first, float second, size_t width);
    /* row = clamp(row + step * sign(direction), -radius, radius) */
    void (*add_sign)(float *row, const float *direction, float step, float radius, size_t width);
    void (*scale)(float *row, float factor, size_t width);
} rn_row_kernels;

const rn_row_kernels *rn_portable_rows(void);

/* The fastest version that this processor runs. */
const rn_row_kernels *rn_fastest_rows(void);

#endif
