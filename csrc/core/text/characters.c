#include "core/text/characters.h"

#include <string.h>

#include "core/base/memory.h"

enum { POINT_COUNT = 0x110000 };

/* Whether every character of first .. last is still a character after the shift. */
static bool shift_is_safe(int64_t first, int64_t last, int64_t offset) {
    first += offset;
    last += offset;
    return offset == 0 || (rn_is_scalar(first) && rn_is_scalar(last) && (first < 0xD800) == (last < 0xD800));
}

static bool runs_are_valid(const rn_character_run *runs, size_t count) {
    if (count == 0 || runs[0].start != 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t first = runs[i].start, last = (int64_t)(i + 1 < count ? runs[i + 1].start : POINT_COUNT) - 1;
        if (last < first || runs[i].kind < 0 || runs[i].kind >= RN_KIND_COUNT ||
            !shift_is_safe(first, last, runs[i].to_lower) || !shift_is_safe(first, last, runs[i].to_upper))
            return false;
    }
    return true;
}

/* The rules for links, and the line breaks between a lexicon's words, rely on ASCII being what it is. */
static rn_character_kind ascii_kind(uint32_t point) {
    if ((point | 0x20) >= 'a' && (point | 0x20) <= 'z')
        return RN_LETTER;
    if ((point >= '\t' && point <= '\r') || (point >= 0x1C && point <= ' '))
        return RN_SPACE;
    return point == '\'' ? RN_APOSTROPHE : RN_OTHER;
}

rn_status rn_characters_init(rn_characters *characters, const rn_character_run *runs, size_t run_count) {
    characters->runs = NULL;
    if (!runs_are_valid(runs, run_count))
        return RN_BAD_CHARACTER_TABLE;
    for (size_t point = 0, run = 0; point < RN_DIRECT_CHARACTERS; point++) {
        if (run + 1 < run_count && (size_t)runs[run + 1].start == point)
            run++;
        characters->direct[point] = runs[run];
        if (point < 0x80 && runs[run].kind != (int32_t)ascii_kind((uint32_t)point))
            return RN_BAD_CHARACTER_TABLE;
    }
    characters->runs = rn_allocate(run_count, sizeof *runs);
    if (!characters->runs)
        return RN_NO_MEMORY;
    memcpy(characters->runs, runs, run_count * sizeof *runs);
    characters->run_count = run_count;
    return RN_OK;
}

void rn_characters_free(rn_characters *characters) {
    free(characters->runs);
    characters->runs = NULL;
}

bool rn_characters_equal(const rn_characters *a, const rn_characters *b) {
    return a == b || (a->run_count == b->run_count && memcmp(a->runs, b->runs, a->run_count * sizeof *a->runs) == 0);
}

const rn_character_run *rn_characters_search(const rn_characters *characters, uint32_t point) {
    size_t low = 0, high = characters->run_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if ((uint32_t)characters->runs[middle].start <= point)
            low = middle;
        else
            high = middle;
    }
    return &characters->runs[low];
}
