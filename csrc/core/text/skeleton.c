#include "core/text/skeleton.h"

static uint8_t class_of(const rn_skeleton *skeleton, uint32_t point) {
    const rn_class_member *members = skeleton->members.items;
    size_t low = 0, high = skeleton->members.length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (members[middle].point < point)
            low = middle + 1;
        else
            high = middle;
    }
    return low < skeleton->members.length && members[low].point == point ? (uint8_t)members[low].class : RN_NOISE;
}

static bool is_ascii(rn_text text) {
    unsigned char bits = 0;
    for (size_t i = 0; i < text.length; i++)
        bits |= (unsigned char)text.bytes[i];
    return bits < 0x80;
}

static rn_status ascii_letters(const rn_skeleton *skeleton, rn_text text, rn_letters *out) {
    RN_TRY(RN_RESERVE(&out->letters, text.length));
    uint8_t *letters = out->letters.items, last = RN_NOISE;
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t letter = skeleton->ascii[(unsigned char)text.bytes[i]];
        letters[count] = letter;
        count += letter != RN_NOISE && letter != last;
        last = letter != RN_NOISE ? letter : last;
    }
    out->letters.length = count;
    return RN_OK;
}

rn_status rn_skeleton_letters(const rn_skeleton *skeleton, rn_text text, rn_letters *out, rn_cancel *cancel) {
    out->letters.length = out->shown.length = out->folded.length = 0;
    if (skeleton->has_ascii && is_ascii(text))
        return ascii_letters(skeleton, text, out);
    RN_TRY(rn_shown_order(skeleton->fold, &skeleton->directions, text, &out->shown, cancel));
    RN_TRY(rn_fold_text(skeleton->fold, rn_view(&out->shown), &out->folded, cancel));
    rn_text folded = rn_view(&out->folded);
    uint8_t last = RN_NOISE;
    for (size_t position = 0, step = 0; position < folded.length; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        uint8_t letter = class_of(skeleton, rn_utf8_read(folded, &position));
        if (letter != RN_NOISE && letter != last)
            RN_TRY(RN_PUSH(&out->letters, last = letter));
    }
    return RN_OK;
}

void rn_letters_free(rn_letters *letters) {
    free(letters->letters.items);
    free(letters->shown.items);
    free(letters->folded.items);
    memset(letters, 0, sizeof *letters);
}

rn_status rn_skeleton_write(const rn_skeleton *skeleton, const rn_letters *letters, rn_bytes *out) {
    for (size_t i = 0; i < letters->letters.length; i++)
        RN_TRY(rn_append_points(out, &skeleton->names.items[letters->letters.items[i] - 1], 1));
    return RN_OK;
}

static bool tables_are_valid(const rn_skeleton *skeleton) {
    for (size_t i = 0; i < skeleton->members.length; i++) {
        const rn_class_member *member = &skeleton->members.items[i];
        if (!rn_is_scalar(member->point) || (i > 0 && member[-1].point >= member->point) || member->class == RN_NOISE ||
            member->class > skeleton->names.length)
            return false;
    }
    return skeleton->names.length <= RN_MAX_CLASSES && !rn_fold_reduces(skeleton->fold) &&
           rn_directions_are_valid(&skeleton->directions);
}

static rn_status tabulate_ascii(rn_skeleton *skeleton) {
    bool is_simple = skeleton->fold->pairs.length == 0 || skeleton->fold->pairs.items[0].mark >= 0x80;
    rn_letters alone = {0};
    rn_status status = RN_OK;
    for (unsigned point = 0; status == RN_OK && point < 0x80; point++) {
        status = rn_skeleton_letters(skeleton, (rn_text){&(char){(char)point}, 1}, &alone, NULL);
        is_simple = is_simple && alone.letters.length <= 1;
        skeleton->ascii[point] = alone.letters.length ? alone.letters.items[0] : RN_NOISE;
    }
    rn_letters_free(&alone);
    skeleton->has_ascii = is_simple && status == RN_OK;
    return status;
}

rn_status rn_skeleton_init(rn_skeleton *skeleton, const rn_fold *fold, const rn_class_member *members,
                           size_t member_count, rn_text names, const rn_direction_range *ranges, size_t range_count,
                           bool right_to_left) {
    *skeleton = (rn_skeleton){.fold = fold, .directions.right_to_left = right_to_left};
    for (size_t i = 0; i < range_count; i++)
        RN_TRY(RN_PUSH(&skeleton->directions.ranges, ranges[i]));
    for (size_t i = 0; i < member_count; i++)
        RN_TRY(RN_PUSH(&skeleton->members, members[i]));
    RN_TRY(rn_decode(names, &skeleton->names));
    return tables_are_valid(skeleton) ? tabulate_ascii(skeleton) : RN_BAD_CHARACTER_TABLE;
}

void rn_skeleton_free(rn_skeleton *skeleton) {
    free(skeleton->members.items);
    free(skeleton->names.items);
    free(skeleton->directions.ranges.items);
    memset(skeleton, 0, sizeof *skeleton);
}
