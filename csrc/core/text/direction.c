#include "core/text/direction.h"

#include "core/text/levels.h"

enum { LRE = 0x202A, RLO = 0x202E, LRI = 0x2066, PDI = 0x2069 };

/* A character with what stays behind it. The two ends of an isolate are empty ones. */
typedef struct {
    size_t start, end;
    uint8_t level;
} cluster;

typedef struct {
    RN_VECTOR(rn_bidi_character) characters;
    RN_VECTOR(cluster) clusters;
} paragraph;

static bool is_control(uint32_t point) {
    return (point >= LRE && point <= RLO) || (point >= LRI && point <= PDI);
}

static bool ends_paragraph(uint32_t point) {
    return point == '\n' || point == '\r' || (point >= 0x1C && point <= 0x1E) || point == 0x85 || point == 0x2029;
}

bool rn_directions_are_valid(const rn_directions *directions) {
    for (size_t i = 0; i < directions->ranges.length; i++) {
        const rn_direction_range *range = &directions->ranges.items[i];
        if ((i ? range[-1].first >= range->first : range->first != 0) || range->class > RN_BIDI_ON)
            return false;
    }
    return true;
}

bool rn_has_direction_controls(rn_text text) {
    for (size_t position = 0; position < text.length;) {
        const char *found = memchr(text.bytes + position, 0xE2, text.length - position);
        if (!found)
            break;
        position = (size_t)(found - text.bytes);
        if (is_control(rn_utf8_read(text, &position)))
            return true;
    }
    return false;
}

static uint8_t control_class(uint32_t point, bool right_to_left) {
    static const uint8_t classes[][2] = {
        {RN_BIDI_LRE, RN_BIDI_RLE}, {RN_BIDI_RLE, RN_BIDI_LRE}, {RN_BIDI_PDF, RN_BIDI_PDF},
        {RN_BIDI_LRO, RN_BIDI_RLO}, {RN_BIDI_RLO, RN_BIDI_LRO}, {RN_BIDI_LRI, RN_BIDI_RLI},
        {RN_BIDI_RLI, RN_BIDI_LRI}, {RN_BIDI_FSI, RN_BIDI_FSI}, {RN_BIDI_PDI, RN_BIDI_PDI}};
    return classes[point <= RLO ? point - LRE : point - LRI + (RLO - LRE + 1)][right_to_left];
}

static rn_bidi_character classified(const rn_directions *directions, uint32_t point) {
    if (is_control(point))
        return (rn_bidi_character){.class = control_class(point, directions->right_to_left)};
    if (!directions->ranges.length)
        return (rn_bidi_character){.class = ends_paragraph(point) ? RN_BIDI_B : RN_BIDI_L};
    const rn_direction_range *ranges = directions->ranges.items;
    size_t low = 0;
    for (size_t high = directions->ranges.length; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(ranges[middle].first <= point ? &low : &high) = middle;
    }
    return (rn_bidi_character){.class = (uint8_t)ranges[low].class, .bracket = ranges[low].bracket};
}

static rn_status read_paragraph(const rn_directions *directions, rn_text text, size_t *position, paragraph *found,
                                rn_cancel *cancel) {
    found->characters.length = 0;
    for (bool has_ended = false; !has_ended && *position < text.length;) {
        size_t start = *position;
        RN_TRY(rn_cancel_check_sometimes(cancel, found->characters.length));
        rn_bidi_character character = classified(directions, rn_utf8_read(text, position));
        character.start = start;
        has_ended = character.class == RN_BIDI_B;
        RN_TRY(RN_PUSH(&found->characters, character));
    }
    return RN_OK;
}

static rn_status find_clusters(const rn_fold *fold, rn_text text, paragraph *found) {
    found->clusters.length = 0;
    for (size_t i = 0; i < found->characters.length; i++) {
        const rn_bidi_character *own = &found->characters.items[i];
        size_t end = own->start;
        if (rn_is_bidi_control(own->class)) {
            if (!rn_is_bidi_removed(own->class))
                RN_TRY(RN_PUSH(&found->clusters, ((cluster){end, end, own->level})));
        } else if (rn_fold_drops(fold, rn_utf8_read(text, &end)) && i > 0 && !rn_is_bidi_control(own[-1].class) &&
                   own[-1].level == own->level) {
            found->clusters.items[found->clusters.length - 1].end = end;
        } else {
            RN_TRY(RN_PUSH(&found->clusters, ((cluster){own->start, end, own->level})));
        }
    }
    return RN_OK;
}

static void reverse(cluster *items, size_t start, size_t end) {
    for (; start + 1 < end; start++, end--) {
        cluster first = items[start];
        items[start] = items[end - 1];
        items[end - 1] = first;
    }
}

/* L2. */
static rn_status reorder(cluster *items, size_t count, rn_cancel *cancel) {
    uint8_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = items[i].level > highest ? items[i].level : highest;
    for (uint8_t level = highest; level > 0; level--) {
        RN_TRY(rn_cancel_check(cancel));
        for (size_t start = 0, end = 0; end <= count; end++) {
            if (end == count || items[end].level < level) {
                reverse(items, start, end);
                start = end + 1;
            }
        }
    }
    return RN_OK;
}

static rn_status show_paragraphs(const rn_fold *fold, const rn_directions *directions, rn_text text, paragraph *room,
                                 rn_bytes *out, rn_cancel *cancel) {
    for (size_t position = 0; position < text.length;) {
        RN_TRY(read_paragraph(directions, text, &position, room, cancel));
        RN_TRY(
            rn_resolve_levels(room->characters.items, room->characters.length, directions->ranges.length > 0, cancel));
        RN_TRY(find_clusters(fold, text, room));
        RN_TRY(reorder(room->clusters.items, room->clusters.length, cancel));
        for (size_t i = 0; i < room->clusters.length; i++)
            RN_TRY(rn_append(out, rn_slice(text, room->clusters.items[i].start, room->clusters.items[i].end)));
    }
    return RN_OK;
}

rn_status rn_shown_order(const rn_fold *fold, const rn_directions *directions, rn_text text, rn_bytes *out,
                         rn_cancel *cancel) {
    if (!rn_has_direction_controls(text))
        return rn_append(out, text);
    paragraph room = {0};
    rn_status status = show_paragraphs(fold, directions, text, &room, out, cancel);
    free(room.characters.items);
    free(room.clusters.items);
    return status;
}
