#include "core/text/fold.h"

/* The first of some rows of `width` numbers that starts with `key` or more. */
static size_t lower_bound(const void *rows, size_t count, size_t width, uint32_t key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (((const uint32_t *)rows)[middle * width] < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

rn_fold_entry rn_fold_entry_for(const rn_fold *fold, uint32_t point) {
    /* Entries are distinct, so that of a small code point is among the first few. */
    size_t count = fold->entries.length < (size_t)point + 1 ? fold->entries.length : (size_t)point + 1;
    size_t found = lower_bound(fold->entries.items, count, 1 + RN_IMAGE_LENGTH, point);
    if (found < count && fold->entries.items[found].point == point)
        return fold->entries.items[found];
    return (rn_fold_entry){point, {point, RN_NO_POINT, RN_NO_POINT}};
}

bool rn_fold_drops(const rn_fold *fold, uint32_t point) {
    return rn_fold_entry_for(fold, point).image[0] == RN_NO_POINT;
}

uint32_t rn_fold_compose(const rn_fold *fold, uint32_t base, uint32_t mark) {
    const rn_fold_pair *pairs = fold->pairs.items;
    for (size_t i = lower_bound(pairs, fold->pairs.length, 3, mark); i < fold->pairs.length && pairs[i].mark == mark;
         i++)
        if (pairs[i].base == base)
            return pairs[i].composed;
    return RN_NO_POINT;
}

bool rn_fold_is_accent(const rn_fold *fold, uint32_t point) {
    size_t found = lower_bound(fold->pairs.items, fold->pairs.length, 3, point);
    return found < fold->pairs.length && fold->pairs.items[found].mark == point;
}

static bool in_alphabet(const rn_fold *fold, uint32_t point) {
    size_t found = lower_bound(fold->alphabet.items, fold->alphabet.length, 1, point);
    return found < fold->alphabet.length && fold->alphabet.items[found] == point;
}

static rn_status write_point(const rn_fold *fold, uint32_t point, rn_bytes *out) {
    if (point == RN_NO_POINT)
        return RN_OK;
    if (rn_fold_reduces(fold) && !in_alphabet(fold, point)) {
        if (point == '\'')
            return RN_OK;
        point = point >= '0' && point <= '9' ? '0' : ' ';
    }
    return rn_append_points(out, &point, 1);
}

rn_status rn_fold_text(const rn_fold *fold, rn_text text, rn_bytes *out, rn_cancel *cancel) {
    uint32_t last = RN_NO_POINT; /* Held back, as an accent may follow. */
    for (size_t position = 0, step = 0; position < text.length; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        uint32_t point = rn_utf8_read(text, &position), composed = rn_fold_compose(fold, last, point);
        if (composed != RN_NO_POINT) {
            last = composed;
            continue;
        }
        rn_fold_entry entry = rn_fold_entry_for(fold, point);
        for (size_t i = 0; i < RN_IMAGE_LENGTH && entry.image[i] != RN_NO_POINT; i++) {
            RN_TRY(write_point(fold, last, out));
            last = entry.image[i];
        }
    }
    return write_point(fold, last, out);
}

static bool tables_are_valid(const rn_fold *fold) {
    for (size_t i = 0; i < fold->entries.length; i++) {
        const rn_fold_entry *entry = &fold->entries.items[i];
        if (!rn_is_scalar(entry->point) || (i > 0 && entry[-1].point >= entry->point))
            return false;
        for (size_t j = 0; j < RN_IMAGE_LENGTH; j++)
            if (entry->image[j] != RN_NO_POINT &&
                (!rn_is_scalar(entry->image[j]) || (j > 0 && entry->image[j - 1] == RN_NO_POINT)))
                return false;
    }
    for (size_t i = 0; i < fold->pairs.length; i++) {
        const rn_fold_pair *pair = &fold->pairs.items[i];
        if (!rn_is_scalar(pair->mark) || !rn_is_scalar(pair->base) || !rn_is_scalar(pair->composed) ||
            (i > 0 && (pair[-1].mark > pair->mark || (pair[-1].mark == pair->mark && pair[-1].base >= pair->base))))
            return false;
    }
    for (size_t i = 1; i < fold->alphabet.length; i++)
        if (fold->alphabet.items[i - 1] >= fold->alphabet.items[i])
            return false;
    return true;
}

rn_status rn_fold_init(rn_fold *fold, const rn_fold_entry *entries, size_t entry_count, const rn_fold_pair *pairs,
                       size_t pair_count, rn_text alphabet) {
    memset(fold, 0, sizeof *fold);
    for (size_t i = 0; i < entry_count; i++)
        RN_TRY(RN_PUSH(&fold->entries, entries[i]));
    for (size_t i = 0; i < pair_count; i++)
        RN_TRY(RN_PUSH(&fold->pairs, pairs[i]));
    RN_TRY(rn_decode(alphabet, &fold->alphabet));
    return tables_are_valid(fold) ? RN_OK : RN_BAD_CHARACTER_TABLE;
}

void rn_fold_free(rn_fold *fold) {
    free(fold->entries.items);
    free(fold->pairs.items);
    free(fold->alphabet.items);
    memset(fold, 0, sizeof *fold);
}

bool rn_fold_keeps_spaces(const rn_fold *fold, const rn_characters *characters) {
    for (size_t i = 0; i < fold->entries.length; i++) {
        const rn_fold_entry *entry = &fold->entries.items[i];
        if (rn_kind(characters, entry->point) == RN_SPACE &&
            (entry->image[0] == RN_NO_POINT || entry->image[1] != RN_NO_POINT ||
             rn_kind(characters, entry->image[0]) != RN_SPACE))
            return false;
    }
    for (size_t i = 0; i < fold->pairs.length; i++)
        if (rn_kind(characters, fold->pairs.items[i].mark) == RN_SPACE ||
            rn_kind(characters, fold->pairs.items[i].base) == RN_SPACE)
            return false;
    return true;
}
