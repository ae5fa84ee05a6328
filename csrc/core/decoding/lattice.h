/* The search for the cheapest words that have some letters of a skeleton: Viterbi's, with a beam.
 *
 * Runs collapse across spaces, so a word may start on the last letter of the word before (`not to` is `noto`).
 * Time is linear in the letters, and the lattice is of a fixed size. */
#ifndef RN_LATTICE_H
#define RN_LATTICE_H

#include "core/decoding/finder.h"

/* A word, and the letters of the skeleton that it was found in. */
typedef struct {
    const rn_candidate *entry;
    int32_t cost; /* After the word before. */
    size_t start, end;
} rn_finding;

typedef RN_VECTOR(rn_finding) rn_findings;

/* Letters that are to be read, between two words that are settled. */
typedef struct {
    size_t start, end;
    const rn_candidate *before, *after;
    bool repairs;
} rn_stretch;

/* Working memory. Start from zeroes, and use it again at will. */
typedef struct {
    RN_VECTOR(struct rn_reading) readings;
    RN_VECTOR(struct rn_cell) cells;
} rn_lattice;

/* A whole search without repairs, as it stood before each letter. Start from zeroes. */
typedef struct {
    rn_letters skeleton;
    rn_findings words;
    rn_lattice lattice; /* Its cells are those of each checkpoint in turn. */
    RN_VECTOR(struct rn_checkpoint) checkpoints;
} rn_trace;

/* Appends the stretch's words. */
rn_status rn_search_stretch(const rn_finder *finder, const rn_letters *skeleton, rn_stretch part, rn_lattice *room,
                            rn_findings *found, rn_cancel *cancel);

/* Fills in an empty trace whose `skeleton` is set. */
rn_status rn_trace_search(const rn_finder *finder, rn_trace *trace, rn_lattice *room, rn_cancel *cancel);

/* Appends exactly what `rn_search_stretch` does for a whole skeleton without repairs. It takes up the traced search
 * where the letters first differ, and leaves off once the two searches are in the same state again. */
rn_status rn_search_near(const rn_finder *finder, const rn_letters *skeleton, const rn_trace *trace, rn_lattice *room,
                         rn_findings *found, rn_cancel *cancel);

void rn_lattice_free(rn_lattice *room);
void rn_trace_free(rn_trace *trace);

/* Appends words that were found `from` one place, as if they had been found at another. */
rn_status rn_append_moved(rn_findings *found, const rn_finding *words, size_t count, size_t from, size_t to);

#endif
