#include "core/perturb_rows.h"

/* Both versions keep this many partial sums and add them up in the same order, which makes their results equal. */
enum { LANES = 16 };

static double total(double *lanes) {
    for (size_t half = LANES / 2; half; half /= 2)
        for (size_t lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

static inline double square(float value) {
    return (double)value * value;
}

static double squares(const float *row, size_t width) {
    double lanes[LANES] = {0}, tail = 0;
    size_t i = 0;
    for (; i + LANES <= width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += square(row[i + lane]);
    for (; i < width; i++)
        tail += square(row[i]);
    return total(lanes) + tail;
}

static double squares_of_sum(const float *row, const float *other, size_t width) {
    double lanes[LANES] = {0}, tail = 0;
    size_t i = 0;
    for (; i + LANES <= width; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += square(row[i + lane] + other[i + lane]);
    for (; i < width; i++)
        tail += square(row[i] + other[i]);
    return total(lanes) + tail;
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

#define AVX2 __attribute__((target("avx2,fma")))

typedef struct {
    __m256d quarters[4];
} partial_sums;

/* A float's square is exact in double precision, so here a fused multiply-add rounds as the portable sum does. */
AVX2 static inline void add_squares(__m256d *sums, __m256 values) {
    __m256d low = _mm256_cvtps_pd(_mm256_castps256_ps128(values));
    __m256d high = _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1));
    sums[0] = _mm256_fmadd_pd(low, low, sums[0]);
    sums[1] = _mm256_fmadd_pd(high, high, sums[1]);
}

AVX2 static inline double total_avx2(const partial_sums *sums) {
    __m256d four = _mm256_add_pd(_mm256_add_pd(sums->quarters[0], sums->quarters[2]),
                                 _mm256_add_pd(sums->quarters[1], sums->quarters[3]));
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}

AVX2 static double squares_avx2(const float *row, size_t width) {
    partial_sums sums = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES)
        for (size_t half = 0; half < 2; half++)
            add_squares(sums.quarters + 2 * half, _mm256_loadu_ps(row + i + 8 * half));
    return total_avx2(&sums) + (i < width ? squares(row + i, width - i) : 0);
}

AVX2 static double squares_of_sum_avx2(const float *row, const float *other, size_t width) {
    partial_sums sums = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        for (size_t half = 0; half < 2; half++) {
            size_t at = i + 8 * half;
            add_squares(sums.quarters + 2 * half,
                        _mm256_add_ps(_mm256_loadu_ps(row + at), _mm256_loadu_ps(other + at)));
        }
    }
    return total_avx2(&sums) + (i < width ? squares_of_sum(row + i, other + i, width - i) : 0);
}

AVX2 static double add_scaled_avx2(float *row, const float *direction, float first, float second, size_t width) {
    __m256 firsts = _mm256_set1_ps(first), seconds = _mm256_set1_ps(second);
    partial_sums sums = {0};
    size_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        for (size_t half = 0; half < 2; half++) {
            size_t at = i + 8 * half;
            __m256 step = _mm256_mul_ps(_mm256_mul_ps(_mm256_loadu_ps(direction + at), firsts), seconds);
            __m256 moved = _mm256_add_ps(_mm256_loadu_ps(row + at), step);
            _mm256_storeu_ps(row + at, moved);
            add_squares(sums.quarters + 2 * half, moved);
        }
    }
    return total_avx2(&sums) + (i < width ? add_scaled(row + i, direction + i, first, second, width - i) : 0);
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
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kernels : rn_portable_rows();
}
#else
const rn_row_kernels *rn_fastest_rows(void) {
    return rn_portable_rows();
}
#endif
