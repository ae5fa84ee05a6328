/* The level of each character of a paragraph, by Unicode's bidirectional algorithm (UAX #9, rules X1 to L1).
 *
 * Even levels run in the language's direction, and odd ones against it. So does the paragraph, whatever it starts with,
 * and the class L always means the language's direction. */
#ifndef RN_LEVELS_H
#define RN_LEVELS_H

#include "core/base/memory.h"
#include "core/base/parallel.h"

/* Unicode's bidirectional classes. Those that a table may hold come first. */
typedef enum {
    RN_BIDI_L,
    RN_BIDI_R,
    RN_BIDI_AL,
    RN_BIDI_EN,
    RN_BIDI_AN,
    RN_BIDI_ES,
    RN_BIDI_CS,
    RN_BIDI_ET,
    RN_BIDI_NSM,
    RN_BIDI_BN,
    RN_BIDI_B,
    RN_BIDI_S,
    RN_BIDI_WS,
    RN_BIDI_ON,
    RN_BIDI_LRI,
    RN_BIDI_RLI,
    RN_BIDI_FSI,
    RN_BIDI_PDI,
    RN_BIDI_LRE,
    RN_BIDI_RLE,
    RN_BIDI_PDF,
    RN_BIDI_LRO,
    RN_BIDI_RLO,
} rn_bidi_class;

typedef struct {
    size_t start;     /* Where it is in the text. */
    size_t partner;   /* For what opens an isolate or a bracket, the index of what closes it, or 0. */
    uint32_t bracket; /* 0, or twice a number that a pair of brackets shares, plus one if this opens. */
    uint8_t class, resolved, level;
    bool is_visited;
} rn_bidi_character;

static inline bool rn_is_bidi_control(uint8_t class) {
    return class >= RN_BIDI_LRI;
}

/* Whether rule X9 takes it out. It is given the level of the character before it. */
static inline bool rn_is_bidi_removed(uint8_t class) {
    return class == RN_BIDI_BN || class >= RN_BIDI_LRE;
}

/* Sets each `level`. The caller sets `start`, `bracket` and `class`, and zeroes the rest. Only the last may be a B.
 * Unless it `resolves_neutrals`, an isolate's two ends count as L, and rule L1 is left out. */
rn_status rn_resolve_levels(rn_bidi_character *paragraph, size_t count, bool resolves_neutrals, rn_cancel *cancel);

#endif
