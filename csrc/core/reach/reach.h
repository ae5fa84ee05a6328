/* The encodings that an attacker can reach from a text or a pair.
 *
 * Each text is cut into slots that the encoder treats independently however their words are spelt. A slot's variants
 * are what the real encoder makes of its spellings, so any encoder can face any surface. */
#ifndef RN_REACH_H
#define RN_REACH_H

#include "core/lexicon/encoder.h"
#include "core/reach/choices.h"

/* A word that may be respelt. */
typedef struct {
    rn_span span;
    size_t first_typo, end_typo; /* With no built-in surface: its other spellings, in the attack's `typos`. */
    bool complete;               /* With no built-in surface: whether those are all of them. */
} rn_target;

/* Either a built-in surface, or the words of one text with their typos listed. */
typedef struct {
    const rn_surface *surface;
    const rn_target *targets; /* In order, and not overlapping. */
    size_t target_count;
    const rn_texts *typos;
} rn_attack;

typedef struct {
    size_t part;          /* Which text of a pair. */
    rn_span typed, clean; /* In that text, and in its encoding. */
    bool complete;        /* False if the work limit was reached, so that variants may be missing. */
} rn_slot;

typedef struct {
    size_t slot;
    size_t cost; /* The fewest words that must be respelt to get it. */
} rn_variant;

/* A zeroed reach is empty. Slots that can only be encoded one way are left out. */
typedef struct {
    rn_texts typed, clean; /* One item for each part. */
    RN_VECTOR(rn_slot) slots;
    RN_VECTOR(rn_variant) variants; /* Slot by slot. The clean encoding is not among them. */
    rn_texts encodings, spellings;  /* For each variant, its text and a cheapest way to type it. */
} rn_reach;

/* Adds one part. Variants that cost more than the budget are left out. */
rn_status rn_reach_add(rn_reach *reach, const rn_encoder *encoder, rn_text unknown, const rn_attack *attack,
                       rn_text text, size_t budget, rn_cancel *cancel);
void rn_reach_free(rn_reach *reach);

/* Starts an enumeration of the members, with a flag for each slot that says whether it varies.
 * The options' identifiers are indices of variants. */
rn_status rn_reach_choices(const rn_reach *reach, const uint8_t *varies, size_t budget, rn_choices *choices);

typedef enum { RN_AS_ENCODED, RN_AS_TYPED } rn_form;

/* Appends one part of the member that has these variants, which are ascending and from different slots. */
rn_status rn_reach_write(const rn_reach *reach, size_t part, const size_t *variants, size_t count, rn_form form,
                         rn_bytes *out);

#endif
