#include "core/lexicon/trie.h"

#define FREE UINT32_MAX
#define RESERVED (UINT32_MAX - 1)
/* A node looks for room no further back than this from the end, so that building takes linear time. */
enum { LOOK_BACK = 512 };

typedef struct {
    rn_trie *trie;
    const rn_texts *keys;
    uint32_t *spare;
    size_t first_free, placed;
    rn_cancel *cancel;
} builder;

static rn_status extend(rn_trie *trie, size_t length) {
    if (length >= RESERVED)
        return RN_TOO_LARGE;
    while (trie->nodes.length < length)
        RN_TRY(RN_PUSH(&trie->nodes, ((rn_trie_node){.parent = FREE})));
    return RN_OK;
}

/* Claims a place for each child, and leaves room for a step by any letter. */
static rn_status place(builder *build, uint32_t node, const uint8_t *letters, size_t count) {
    rn_trie *trie = build->trie;
    if (build->first_free + LOOK_BACK < trie->nodes.length)
        build->first_free = trie->nodes.length - LOOK_BACK;
    while (build->first_free < trie->nodes.length && trie->nodes.items[build->first_free].parent != FREE)
        build->first_free++;
    for (size_t base = build->first_free > letters[0] ? build->first_free - letters[0] : 0;; base++) {
        RN_TRY(extend(trie, base + RN_TRIE_LETTERS + 1));
        size_t fitting = 0;
        while (fitting < count && trie->nodes.items[base + letters[fitting]].parent == FREE)
            fitting++;
        if (fitting < count)
            continue;
        trie->nodes.items[node].base = (uint32_t)base;
        for (size_t i = 0; i < count; i++)
            trie->nodes.items[base + letters[i]].parent = node;
        return RN_OK;
    }
}

static uint8_t letter_at(const builder *build, uint32_t key, size_t depth) {
    rn_text text = rn_texts_get(build->keys, key);
    return depth < text.length ? (uint8_t)text.bytes[depth] : 0;
}

/* The keys from `order[start]` to `order[end]` all lead to the node. They are sorted by their next letter, stably. */
static rn_status grow(builder *build, uint32_t node, uint32_t start, uint32_t end, size_t depth) {
    RN_TRY(rn_cancel_check_sometimes(build->cancel, build->placed++));
    uint32_t *order = build->trie->order, ends[RN_TRIE_LETTERS + 1] = {0};
    uint8_t letters[RN_TRIE_LETTERS], least = RN_TRIE_LETTERS, most = 0;
    for (uint32_t i = start; i < end; i++) {
        uint8_t letter = letter_at(build, order[i], depth);
        ends[letter]++;
        least = letter < least ? letter : least;
        most = letter > most ? letter : most;
    }
    uint32_t ending = ends[0];
    size_t count = 0;
    for (uint32_t letter = least, next = start; letter <= most; letter++) {
        uint32_t size = ends[letter];
        if (letter && size)
            letters[count++] = (uint8_t)letter;
        ends[letter] = next;
        next += size;
    }
    for (uint32_t i = start; i < end; i++)
        build->spare[ends[letter_at(build, order[i], depth)]++] = order[i];
    memcpy(order + start, build->spare + start, (end - start) * sizeof *order);
    build->trie->nodes.items[node].first = start;
    build->trie->nodes.items[node].count = ending;
    if (count)
        RN_TRY(place(build, node, letters, count));
    for (size_t i = 0; i < count; i++)
        RN_TRY(grow(build, build->trie->nodes.items[node].base + letters[i], i ? ends[letters[i - 1]] : start + ending,
                    ends[letters[i]], depth + 1));
    return RN_OK;
}

rn_status rn_trie_init(rn_trie *trie, const rn_texts *keys, rn_cancel *cancel) {
    memset(trie, 0, sizeof *trie);
    size_t count = rn_texts_count(keys);
    if (count >= UINT32_MAX)
        return RN_TOO_LARGE;
    RN_TRY(extend(trie, RN_TRIE_LETTERS + 1));
    trie->nodes.items[RN_TRIE_NONE].parent = trie->nodes.items[RN_TRIE_ROOT].parent = RESERVED;
    trie->order = rn_allocate(count, sizeof *trie->order);
    builder build = {.trie = trie, .keys = keys, .spare = rn_allocate(count, sizeof *build.spare), .cancel = cancel};
    rn_status status = trie->order && build.spare ? RN_OK : RN_NO_MEMORY;
    for (size_t i = 0; status == RN_OK && i < count; i++)
        trie->order[i] = (uint32_t)i;
    if (status == RN_OK)
        status = grow(&build, RN_TRIE_ROOT, 0, (uint32_t)count, 0);
    free(build.spare);
    return status;
}

void rn_trie_free(rn_trie *trie) {
    free(trie->nodes.items);
    free(trie->order);
    memset(trie, 0, sizeof *trie);
}
