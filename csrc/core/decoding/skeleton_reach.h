/* The encodings that a few edits lead to, through a skeleton and a word finder.
 *
 * Runs collapse across spaces, and one edit can move every later word. So whole texts are listed, the cheapest first,
 * and each distinct skeleton is decoded once. */
#ifndef RN_SKELETON_REACH_H
#define RN_SKELETON_REACH_H

#include "core/decoding/write_words.h"

/* It follows each text of a pair, or the only one. UTF-8 has no such byte. */
#define RN_AFTER_PART ((char)0xFF)
#define RN_MOST_PARTS 2
#define RN_MOST_SKELETON_EDITS 32

typedef struct {
    rn_text parts[RN_MOST_PARTS];
    size_t part_count;
    rn_text alphabet; /* The characters that an edit may write. */
    size_t edits, most_members;
    size_t most_texts; /* That may be tried. */
    unsigned threads;
} rn_skeleton_query;

/* Each member has an encoding, the first text that led to it, and that one's edits. The unedited text comes first. */
typedef struct {
    rn_text_set encodings;
    rn_texts spellings;
    rn_sizes costs;
    size_t missing_from; /* The least cost at which members may be missing, or 0 if none are. */
    bool is_full;        /* Whether that is for `most_members`, and not `most_texts`. */
} rn_skeleton_members;

/* `members` starts from zeroes. Free it whatever the status. The result is the same for any number of threads. */
rn_status rn_skeleton_edit_reach(const rn_finder *finder, const rn_skeleton_query *query, rn_skeleton_members *members,
                                 rn_cancel *cancel);
void rn_skeleton_members_free(rn_skeleton_members *members);

#endif
