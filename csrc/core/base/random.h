/* A small seeded generator (SplitMix64), which gives the same numbers on every platform. */
#ifndef RN_RANDOM_H
#define RN_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} rn_random;

static inline uint64_t rn_mix(uint64_t value) {
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9u;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBu;
    return value ^ (value >> 31);
}

/* One seed gives any number of unrelated streams, so that results need not depend on the order of work. */
static inline rn_random rn_random_stream(uint64_t seed, uint64_t stream) {
    return (rn_random){rn_mix(rn_mix(seed + 1) + stream)};
}

static inline uint64_t rn_random_next(rn_random *random) {
    return rn_mix(random->state += 0x9E3779B97F4A7C15u);
}

/* Uniform in [0, bound), for bound > 0. */
static inline uint64_t rn_random_below(rn_random *random, uint64_t bound) {
    uint64_t biased_below = -bound % bound, value;
    do
        value = rn_random_next(random);
    while (value < biased_below);
    return value % bound;
}

#endif
