/* A trie over strings of small letters, as a double array: a step is one addition and one comparison. */
#ifndef RN_TRIE_H
#define RN_TRIE_H

#include "core/base/parallel.h"
#include "core/text/texts.h"

/* Letters run from 1 to this. */
#define RN_TRIE_LETTERS 128
#define RN_TRIE_ROOT 1
/* No node. A step from it leads to it again. */
#define RN_TRIE_NONE 0

typedef struct {
    uint32_t parent, base;
    uint32_t first, count; /* The keys that end here are `order[first]` and those that follow, as they were given. */
} rn_trie_node;

typedef struct {
    RN_VECTOR(rn_trie_node) nodes;
    uint32_t *order;
} rn_trie;

/* Keys may repeat. It recurses as deep as the longest is long. Free the trie whatever the status. */
rn_status rn_trie_init(rn_trie *trie, const rn_texts *keys, rn_cancel *cancel);
void rn_trie_free(rn_trie *trie);

static inline uint32_t rn_trie_step(const rn_trie *trie, uint32_t node, uint8_t letter) {
    uint32_t child = trie->nodes.items[node].base + letter;
    return trie->nodes.items[child].parent == node ? child : RN_TRIE_NONE;
}

#endif
