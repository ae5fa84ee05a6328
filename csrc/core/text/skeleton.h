/* The skeleton of a text: what is left when every obfuscation is forgotten.
 *
 * The text is put in the order in which it is shown, and folded. Each character is then written as its class, one in no
 * class is dropped, and a run of one class becomes a single letter. So `Fr33 c.a.$.h` and `freecash` are both
 * `frecash`.
 */
#ifndef RN_SKELETON_H
#define RN_SKELETON_H

#include "core/text/direction.h"

#define RN_MAX_CLASSES 127
/* Classes are numbered from 1. */
#define RN_NOISE 0

/* A folded character, and its class. */
typedef struct {
    uint32_t point, class;
} rn_class_member;

typedef struct {
    const rn_fold *fold;                /* Borrowed. */
    RN_VECTOR(rn_class_member) members; /* Ascending. */
    rn_u32s names;                      /* What is written for each class, from the first. */
    rn_directions directions;
    bool has_ascii; /* Whether `ascii` can stand in for the fold, on a text of nothing else. */
    uint8_t ascii[128];
} rn_skeleton;

/* A skeleton's letters, with the room in which they are worked out. Start from zeroes, and use it again at will. */
typedef struct {
    RN_VECTOR(uint8_t) letters;
    rn_bytes shown, folded;
} rn_letters;

/* Copies and checks the tables, which may come from a file. Free the skeleton whatever the status. */
rn_status rn_skeleton_init(rn_skeleton *skeleton, const rn_fold *fold, const rn_class_member *members,
                           size_t member_count, rn_text names, const rn_direction_range *ranges, size_t range_count,
                           bool right_to_left);
void rn_skeleton_free(rn_skeleton *skeleton);

/* Replaces the contents of `out->letters` with the classes of the text's skeleton. No two neighbours are equal. */
rn_status rn_skeleton_letters(const rn_skeleton *skeleton, rn_text text, rn_letters *out, rn_cancel *cancel);
void rn_letters_free(rn_letters *letters);

/* Appends the name of each letter's class. */
rn_status rn_skeleton_write(const rn_skeleton *skeleton, const rn_letters *letters, rn_bytes *out);

#endif
