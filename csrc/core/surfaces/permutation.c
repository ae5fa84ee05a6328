#include "core/surfaces/permutation.h"

static int ascending(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

/* Writes the word's movable characters in ascending order, and returns their number. */
static size_t sort_movable(const rn_surface *surface, rn_word word, uint32_t *out) {
    size_t count = 0;
    for (size_t i = 0; i < word.length; i++)
        if (rn_is_movable(surface, word, i))
            out[count++] = word.points[i];
    qsort(out, count, sizeof *out, ascending);
    return count;
}

static void exchange(uint32_t *points, size_t a, size_t b) {
    uint32_t moved = points[a];
    points[a] = points[b];
    points[b] = moved;
}

/* Steps to the next order in the dictionary's sense, and returns false after the last. */
static bool next_order(uint32_t *points, size_t count) {
    size_t tail = count ? count - 1 : 0;
    while (tail > 0 && points[tail - 1] >= points[tail])
        tail--;
    if (tail == 0)
        return false;
    size_t successor = count - 1;
    while (points[successor] <= points[tail - 1])
        successor--;
    exchange(points, tail - 1, successor);
    for (size_t last = count - 1; tail < last; tail++, last--)
        exchange(points, tail, last);
    return true;
}

static rn_status add_orders(const rn_surface *surface, rn_word word, uint32_t *order, uint32_t *spelling,
                            size_t max_bytes, rn_texts *out, rn_cancel *cancel) {
    size_t count = sort_movable(surface, word, order);
    do {
        for (size_t i = 0, used = 0; i < word.length; i++)
            spelling[i] = rn_is_movable(surface, word, i) ? order[used++] : word.points[i];
        if (rn_points_equal(spelling, word.points, word.length))
            continue;
        if (out->bytes.length > max_bytes)
            return RN_TOO_LARGE;
        RN_TRY(rn_cancel_check_sometimes(cancel, rn_texts_count(out)));
        RN_TRY(rn_append_points(&out->bytes, spelling, word.length));
        RN_TRY(rn_texts_finish(out));
    } while (next_order(order, count));
    return RN_OK;
}

static rn_status typos(const rn_surface *surface, rn_word word, size_t max_bytes, rn_texts *out, rn_cancel *cancel) {
    uint32_t *scratch = rn_allocate(word.length, 2 * sizeof *scratch);
    if (!scratch)
        return RN_NO_MEMORY;
    rn_status status = add_orders(surface, word, scratch, scratch + word.length, max_bytes, out, cancel);
    free(scratch);
    return status;
}

/* The multinomial count! / (repeats! ...), as its prime factors, which spares the caller a long division.
 * `powers[k]` starts as the power of k in that fraction. A composite k hands its power down to two of its factors. */
static rn_status add_multinomial(const uint32_t *sorted, size_t count, int64_t *powers, rn_u64s *factors,
                                 rn_cancel *cancel) {
    for (size_t i = 0, repeats = 0; i < count; i++) {
        repeats = i > 0 && sorted[i] == sorted[i - 1] ? repeats + 1 : 1;
        powers[i + 1]++;
        powers[repeats]--;
    }
    for (size_t k = count; k > 1; k--) {
        RN_TRY(rn_cancel_check_sometimes(cancel, k));
        if (powers[k] == 0)
            continue;
        size_t divisor = 2;
        while (divisor * divisor <= k && k % divisor != 0)
            divisor++;
        if (divisor * divisor <= k) {
            powers[divisor] += powers[k];
            powers[k / divisor] += powers[k];
            continue;
        }
        for (int64_t i = 0; i < powers[k]; i++)
            RN_TRY(RN_PUSH(factors, k));
    }
    return RN_OK;
}

static rn_status count(const rn_surface *surface, rn_word word, rn_u64s *factors, rn_cancel *cancel) {
    uint32_t *sorted = rn_allocate(word.length, sizeof *sorted);
    int64_t *powers = rn_allocate(word.length, sizeof *powers);
    rn_status status = sorted && powers
                           ? add_multinomial(sorted, sort_movable(surface, word, sorted), powers, factors, cancel)
                           : RN_NO_MEMORY;
    free(sorted);
    free(powers);
    return status;
}

static rn_status sample(const rn_surface *surface, rn_u32s *points, rn_random *random, rn_cancel *cancel) {
    rn_word word = rn_word_of(points);
    size_t *places = rn_allocate(word.length, sizeof *places), count = 0;
    if (!places)
        return RN_NO_MEMORY;
    for (size_t i = 0; i < word.length; i++)
        if (rn_is_movable(surface, word, i))
            places[count++] = i;
    rn_status status = RN_OK;
    for (; count > 1 && status == RN_OK; count--) {
        exchange(points->items, places[count - 1], places[rn_random_below(random, count)]);
        status = rn_cancel_check_sometimes(cancel, count);
    }
    free(places);
    return status;
}

static size_t occurrences(rn_word word, uint32_t point) {
    size_t found = 0;
    for (size_t i = 0; i < word.length; i++)
        found += word.points[i] == point;
    return found;
}

/* Quadratic, so that look-ups allocate nothing. It is for words no longer than a lexicon's. */
static bool contains(const rn_surface *surface, rn_word word, rn_word spelling) {
    if (word.length != spelling.length)
        return false;
    for (size_t i = 0; i < word.length; i++)
        if (word.points[i] != spelling.points[i] &&
            (!rn_is_movable(surface, word, i) ||
             occurrences(word, word.points[i]) != occurrences(spelling, word.points[i])))
            return false;
    return true;
}

static bool may_split(const rn_surface *surface, rn_word word) {
    size_t apostrophes = 0;
    for (size_t i = 0; i < word.length; i++)
        apostrophes +=
            rn_is_movable(surface, word, i) && rn_kind(&surface->characters, word.points[i]) == RN_APOSTROPHE;
    return apostrophes > 1;
}

/* One key, which ignores the order of the movable characters. */
static size_t keys(const rn_surface *surface, rn_word string, const uint64_t *multipliers, uint64_t *out) {
    uint64_t key = 0;
    for (size_t i = 0; i < string.length; i++)
        key += rn_mix(string.points[i] + (rn_is_movable(surface, string, i) ? 1 : multipliers[i]));
    out[0] = key;
    return 1;
}

const rn_surface_rules rn_permutation_rules = {
    .typos = typos,
    .count = count,
    .sample = sample,
    .contains = contains,
    .may_split = may_split,
    .keys = keys,
    .sharing = RN_SHARING_BY_ORDER,
    .keeps_outer_letters = true,
    .only_reorders = true,
};
