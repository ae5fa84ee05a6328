#include "core/text/direction.h"

enum { LRE = 0x202A, RLE, PDF, LRO, RLO, LRI = 0x2066, RLI, FSI, PDI };
enum { MAX_LEVEL = 125 };

/* Even levels run in the language's direction, and odd ones against it. */
typedef struct {
    uint8_t level;
    bool overrides, isolates;
} scope;

typedef struct {
    scope open[MAX_LEVEL + 1];
    size_t depth, excess_embeddings, excess_isolates, isolates;
} scopes;

/* A character with what stays behind it. The two ends of an isolate are empty ones. */
typedef struct {
    size_t start, end;
    uint8_t level;
} cluster;

typedef RN_VECTOR(cluster) clusters;

static bool is_control(uint32_t point) {
    return (point >= LRE && point <= RLO) || (point >= LRI && point <= PDI);
}

static bool ends_paragraph(uint32_t point) {
    return point == '\n' || point == '\r' || (point >= 0x1C && point <= 0x1E) || point == 0x85 || point == 0x2029;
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

static uint8_t current_level(const scopes *state) {
    scope top = state->open[state->depth];
    return (uint8_t)(top.level + (!top.overrides && top.level % 2));
}

static void open_scope(scopes *state, bool against, bool overrides, bool isolates) {
    unsigned level = state->open[state->depth].level + 1u;
    level += level % 2 != against;
    if (level <= MAX_LEVEL && !state->excess_embeddings && !state->excess_isolates) {
        state->open[++state->depth] = (scope){(uint8_t)level, overrides, isolates};
        state->isolates += isolates;
    } else if (isolates) {
        state->excess_isolates++;
    } else if (!state->excess_isolates) {
        state->excess_embeddings++;
    }
}

static void close_embedding(scopes *state) {
    if (state->excess_isolates)
        return;
    if (state->excess_embeddings)
        state->excess_embeddings--;
    else if (state->depth && !state->open[state->depth].isolates)
        state->depth--;
}

static void close_isolate(scopes *state) {
    if (state->excess_isolates) {
        state->excess_isolates--;
    } else if (state->isolates) {
        while (!state->open[state->depth].isolates)
            state->depth--;
        state->depth--;
        state->isolates--;
        state->excess_embeddings = 0;
    }
}

static rn_status find_clusters(const rn_fold *fold, bool right_to_left, rn_text text, clusters *found,
                               rn_cancel *cancel) {
    scopes state = {0};
    bool can_extend = false;
    for (size_t position = 0, step = 0; position < text.length; step++) {
        RN_TRY(rn_cancel_check_sometimes(cancel, step));
        size_t start = position;
        uint32_t point = rn_utf8_read(text, &position);
        bool against = point != FSI && (point == RLE || point == RLO || point == RLI) != right_to_left;
        if (point == PDF) {
            close_embedding(&state);
        } else if (point == PDI) {
            close_isolate(&state);
            RN_TRY(RN_PUSH(found, ((cluster){start, start, current_level(&state)})));
        } else if (point >= LRI && point <= FSI) {
            RN_TRY(RN_PUSH(found, ((cluster){start, start, current_level(&state)})));
            open_scope(&state, against, false, true);
        } else if (is_control(point)) {
            open_scope(&state, against, point == LRO || point == RLO, false);
        } else if (ends_paragraph(point)) {
            state.depth = state.excess_embeddings = state.excess_isolates = state.isolates = 0;
            RN_TRY(RN_PUSH(found, ((cluster){start, position, 0})));
        } else if (can_extend && rn_fold_drops(fold, point)) {
            found->items[found->length - 1].end = position;
        } else {
            RN_TRY(RN_PUSH(found, ((cluster){start, position, current_level(&state)})));
        }
        can_extend = !is_control(point) && !ends_paragraph(point);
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

static rn_status reorder(clusters *found, rn_cancel *cancel) {
    uint8_t highest = 0;
    for (size_t i = 0; i < found->length; i++)
        highest = found->items[i].level > highest ? found->items[i].level : highest;
    for (uint8_t level = highest; level > 0; level--) {
        RN_TRY(rn_cancel_check(cancel));
        for (size_t start = 0, end = 0; end <= found->length; end++) {
            if (end == found->length || found->items[end].level < level) {
                reverse(found->items, start, end);
                start = end + 1;
            }
        }
    }
    return RN_OK;
}

rn_status rn_shown_order(const rn_fold *fold, bool right_to_left, rn_text text, rn_bytes *out, rn_cancel *cancel) {
    if (!rn_has_direction_controls(text))
        return rn_append(out, text);
    clusters found = {0};
    rn_status status = find_clusters(fold, right_to_left, text, &found, cancel);
    if (status == RN_OK)
        status = reorder(&found, cancel);
    for (size_t i = 0; status == RN_OK && i < found.length; i++)
        status = rn_append(out, rn_slice(text, found.items[i].start, found.items[i].end));
    free(found.items);
    return status;
}
