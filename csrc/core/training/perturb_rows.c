#include "core/training/perturb_rows.h"

/* Both versions keep this many partial sums and add them up in the same order, which makes their results equal. */
enum { LANES = 32 };

static float total(float *lanes) {
    for (size_t half = LANES / 2; half; half /= 2)
        for (size_t lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

/* The sum of squares of row + other, or of row alone, in double precision, where none overflows or vanishes. */
static double careful_squares(const float *row, const float *other, size_t start, size_t width) {
    double sum = 0;
    for (size_t i = start; i < width; i++) {
        double value = other ? row[i] + other[i] : row[i];
        sum += value * value;
    }
    return sum;
}

/* Completes `quick`, the single-precision sum over whole groups of lanes, or starts again if it cannot be trusted. */
static inline double completed(float quick, const float *row, const float *other, size_t width) {
    if (quick > 0x1p-80f && quick < 0x1p120f)
        return quick + careful_squares(row, other, width - width % LANES, width);
    return careful_squares(row, other, 0, width);
}

static double squares(const float *row, size_t width) {
    float lanes[LANES] = {0};
    for (size_t i = 0; i + LANES <= width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += row[i + lane] * row[i + lane];
    return completed(total(lanes), row, NULL, width);
}

static double squares_of_sum(const float *row, const float *other, size_t width) {
    float lanes[LANES] = {0};
    for (size_t i = 0; i + LANES <= width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += (row[i + lane] + other[i + lane]) * (row[i + lane] + other[i + lane]);
    return completed(total(lanes), row, other, width);
}

static double add_scaled(float *row, const float *direction, float first, float second, size_t width) {
    for (size_t i = 0; i < width; i++)
        row[i] += direction[i] * first * second;
    return squares(row, width);
}

static void add_sign(float *row, const float *direction, float step, float radius, size_t width) {
    for (size_t i = 0; i < width; i++) {
        float moved = row[i] + ((direction[i] > 0 ? step : 0) - (direction[i] < 0 ? step : 0));
        moved = moved < radius ? moved : radius;
        row[i] = moved > -radius ? moved : -radius;
    }
}

static void scale(float *row, float factor, size_t width) {
    for (size_t i = 0; i < width; i++)
        row[i] *= factor;
}

const rn_row_kernels *rn_portable_rows(void) {
    static const rn_row_kernels kernels = {"portable", squares, squares_of_sum, add_scaled, add_sign, scale};
    return &kernels;
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

enum { VECTORS = LANES / 8 };

AVX2 static inline __m256 add_square(__m256 sum, __m256 values) {
    return _mm256_add_ps(sum, _mm256_mul_ps(values, values));
}

AVX2 static inline float total_avx2(const __m256 *sums) {
    __m256 eight = _mm256_add_ps(_mm256_add_ps(sums[0], sums[2]), _mm256_add_ps(sums[1], sums[3]));
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

AVX2 static double squares_avx2(const float *row, size_t width) {
    __m256 sums[VECTORS] = {0};
    for (size_t i = 0; i + LANES <= width; i += LANES)
        for (size_t part = 0; part < VECTORS; part++)
            sums[part] = add_square(sums[part], _mm256_loadu_ps(row + i + 8 * part));
    return completed(total_avx2(sums), row, NULL, width);
}

AVX2 static double squares_of_sum_avx2(const float *row, const float *other, size_t width) {
    __m256 sums[VECTORS] = {0};
    for (size_t i = 0; i + LANES <= width; i += LANES) {
        for (size_t part = 0; part < VECTORS; part++) {
            size_t at = i + 8 * part;
            sums[part] = add_square(sums[part], _mm256_add_ps(_mm256_loadu_ps(row + at), _mm256_loadu_ps(other + at)));
        }
    }
    return completed(total_avx2(sums), row, other, width);
}

AVX2 static double add_scaled_avx2(float *row, const float *direction, float first, float second, size_t width) {
    __m256 firsts = _mm256_set1_ps(first), seconds = _mm256_set1_ps(second), sums[VECTORS] = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        for (size_t part = 0; part < VECTORS; part++) {
            size_t at = i + 8 * part;
            __m256 step = _mm256_mul_ps(_mm256_mul_ps(_mm256_loadu_ps(direction + at), firsts), seconds);
            __m256 moved = _mm256_add_ps(_mm256_loadu_ps(row + at), step);
            _mm256_storeu_ps(row + at, moved);
            sums[part] = add_square(sums[part], moved);
        }
    }
    for (; i < width; i++)
        row[i] += direction[i] * first * second;
    return completed(total_avx2(sums), row, NULL, width);
}

AVX2 static void add_sign_avx2(float *row, const float *direction, float step, float radius, size_t width) {
    __m256 steps = _mm256_set1_ps(step), zero = _mm256_setzero_ps();
    __m256 highest = _mm256_set1_ps(radius), lowest = _mm256_set1_ps(-radius);
    size_t i = 0;
    for (; i + 8 <= width; i += 8) {
        __m256 slope = _mm256_loadu_ps(direction + i);
        __m256 up = _mm256_and_ps(_mm256_cmp_ps(slope, zero, _CMP_GT_OQ), steps);
        __m256 down = _mm256_and_ps(_mm256_cmp_ps(slope, zero, _CMP_LT_OQ), steps);
        __m256 moved = _mm256_add_ps(_mm256_loadu_ps(row + i), _mm256_sub_ps(up, down));
        _mm256_storeu_ps(row + i, _mm256_max_ps(_mm256_min_ps(moved, highest), lowest));
    }
    add_sign(row + i, direction + i, step, radius, width - i);
}

AVX2 static void scale_avx2(float *row, float factor, size_t width) {
    __m256 factors = _mm256_set1_ps(factor);
    size_t i = 0;
    for (; i + 8 <= width; i += 8)
        _mm256_storeu_ps(row + i, _mm256_mul_ps(_mm256_loadu_ps(row + i), factors));
    scale(row + i, factor, width - i);
}

const rn_row_kernels *rn_fastest_rows(void) {
    static const rn_row_kernels kernels = {"avx2",          squares_avx2,  squares_of_sum_avx2,
                                           add_scaled_avx2, add_sign_avx2, scale_avx2};
    return __builtin_cpu_supports("avx2") ? &kernels : rn_portable_rows();
}
#else
const rn_row_kernels *rn_fastest_rows(void) {
    return rn_portable_rows();
}
#endif
