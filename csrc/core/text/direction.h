/* The order in which a text is shown, where it holds Unicode's direction controls.
 *
 * These are the explicit levels of Unicode's bidirectional algorithm (UAX #9, rules X1 to X9 and L2), with every
 * character taken to run in the language's own direction. So only an override reverses anything. */
#ifndef RN_DIRECTION_H
#define RN_DIRECTION_H

#include "core/text/fold.h"

/* Whether the text holds an embedding, an override, an isolate, or the end of one. */
bool rn_has_direction_controls(rn_text text);

/* Appends the text in the order in which a reader meets it, without its controls. A character that the fold drops, such
 * as an accent, stays behind the character that it follows. */
rn_status rn_shown_order(const rn_fold *fold, bool right_to_left, rn_text text, rn_bytes *out, rn_cancel *cancel);

#endif
