/* A skeleton's score is that of its best stretch: the votes of the pieces that lie wholly inside the stretch, less the
 * drift for each of its letters. The empty stretch scores zero. With no negative votes and no drift, the best stretch
 * is the whole skeleton.
 *
 * Padding cannot lower the score, as each stretch of a skeleton is one of the padded skeleton too. That holds where a
 * run merges with the padding's, since the merged run is still that letter.
 *
 * Edits cut the skeleton into parts that they leave alone, and gaps that they rewrite. Each part's pieces are still
 * there afterwards. A gap of n letters costs a stretch that crosses it at most n drifts, and for each length the worst
 * vote of that length for each of the n + length - 1 new pieces that could touch the gap. So after the edits the score
 * is at least that of the best stretch over the parts, with that toll for each edit crossed. The radius is one less
 * than the fewest edits that can bring this below the threshold. A stretch need not cross an edit, so k + 1 stretches
 * that each reach the threshold, and do not share an edit, have a radius of k whatever the toll.
 *
 * Both take time in proportion to the skeleton's length, and allocate nothing.
 */
#ifndef RN_STRETCHES_H
#define RN_STRETCHES_H

#include "core/reach/edit_reach.h"
#include "core/voting/pieces.h"

#define RN_WIDEST_EDIT 15

typedef struct {
    int64_t score;
    size_t start, end; /* In letters. */
} rn_stretch;

/* What one edit of a text can do to its skeleton: remove up to `spoilt` letters in a row, and put up to `written` in
 * their place. Each is at most RN_WIDEST_EDIT. */
typedef struct {
    size_t spoilt, written;
} rn_edit_size;

/* The best stretch, or the best of those that end first with a score of `enough` or more. */
rn_status rn_best_stretch(const rn_piece_votes *votes, rn_text skeleton, int64_t enough, rn_stretch *best,
                          rn_cancel *cancel);

/* A number of edits, up to RN_MAX_EDITS, that leave a score of `least` or more. It is -1 if the score is less now. */
rn_status rn_stretch_radius(const rn_piece_votes *votes, rn_text skeleton, rn_edit_size edit, int64_t least,
                            int *radius, rn_cancel *cancel);

#endif
