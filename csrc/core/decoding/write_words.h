/* From texts to their encodings, through their skeletons and the words that are found in those. */
#ifndef RN_WRITE_WORDS_H
#define RN_WRITE_WORDS_H

#include "core/decoding/find_words.h"

/* Appends one of the words that the search found. */
rn_status rn_write_word(const rn_finder *finder, const rn_word_search *search, rn_finding word, rn_bytes *out);

/* Appends the text's encoding: its words, with spaces and marks. A text with no letters has an empty one. */
rn_status rn_finder_encode(const rn_finder *finder, rn_text text, rn_word_search *search, rn_bytes *out,
                           rn_cancel *cancel);

/* Appends each text's encoding to the list. The result is the same for any number of threads, and with or without a
 * `known` text. */
rn_status rn_finder_encode_all(const rn_finder *finder, const rn_text *texts, size_t count, const rn_known_text *known,
                               unsigned threads, rn_texts *out, rn_cancel *cancel);

#endif
