/* The order in which a text is shown, where it holds Unicode's direction controls: UAX #9, for one line a paragraph. */
#ifndef RN_DIRECTION_H
#define RN_DIRECTION_H

#include "core/text/fold.h"

/* The characters from `first` to the next range. levels.h explains the other two. */
typedef struct {
    uint32_t first, class, bracket;
} rn_direction_range;

/* The ranges are ascending, from 0. Files of the first releases hold none: every character then runs in the language's
 * own direction, so that only an override reverses anything, and it reverses tabs too. */
typedef struct {
    RN_VECTOR(rn_direction_range) ranges;
    bool right_to_left;
} rn_directions;

bool rn_directions_are_valid(const rn_directions *directions);

/* Whether the text holds an embedding, an override, an isolate, or the end of one. */
bool rn_has_direction_controls(rn_text text);

/* Appends the text in the order in which a reader meets it, without its controls. One that has none stays as it is.
 * A character that the fold drops, such as an accent, stays behind the character that it follows. */
rn_status rn_shown_order(const rn_fold *fold, const rn_directions *directions, rn_text text, rn_bytes *out,
                         rn_cancel *cancel);

#endif
