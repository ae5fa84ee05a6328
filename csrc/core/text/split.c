#include "core/text/split.h"

/* The kind of the character at `position`, with the end of the text as a space. *next is what follows it. */
static inline rn_character_kind kind_at(const rn_splitter *splitter, size_t position, size_t *next) {
    *next = position;
    if (position == splitter->text.length)
        return RN_SPACE;
    return rn_kind(splitter->characters, rn_utf8_read(splitter->text, next));
}

static inline char byte_at(const rn_splitter *splitter, size_t position) {
    return position < splitter->text.length ? splitter->text.bytes[position] : ' ';
}

static inline bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_alphanumeric(const rn_splitter *splitter, size_t position, size_t *next) {
    return kind_at(splitter, position, next) == RN_LETTER || is_digit(byte_at(splitter, position));
}

static inline size_t next_space(const rn_splitter *splitter, size_t position) {
    for (size_t next; kind_at(splitter, position, &next) != RN_SPACE;)
        position = next;
    return position;
}

static inline size_t end_of_word(const rn_splitter *splitter, size_t position) {
    for (size_t next;; position = next) {
        rn_character_kind kind = kind_at(splitter, position, &next);
        if (kind != RN_LETTER && (kind != RN_APOSTROPHE || kind_at(splitter, next, &next) != RN_LETTER))
            return position;
    }
}

static size_t end_of_handle(const rn_splitter *splitter, size_t at_sign) {
    size_t position = at_sign + 1;
    for (size_t next; is_alphanumeric(splitter, position, &next) || byte_at(splitter, position) == '_';)
        position = next;
    return position;
}

/* The end of the link or address that starts at a letter or digit, or `start` if there is none.
 *
 * The answer depends only on punctuation and on the characters next to it, never on the inside of a word. So no typo
 * can make or unmake a link, and reach.c may treat words one at a time. That is why `www` is `w...w` here. */
static size_t end_of_link(rn_splitter *splitter, size_t start) {
    size_t position = start, dots = 0;
    bool after_alphanumeric = false, has_at_sign = false, is_address = false, starts_like_www = false;
    for (size_t next, beyond;; position = next) {
        char byte = byte_at(splitter, position);
        bool alphanumeric = is_alphanumeric(splitter, position, &next);
        if ((byte == '.' || byte == '@') && after_alphanumeric && is_alphanumeric(splitter, next, &beyond)) {
            if (byte == '.' && dots++ == 0)
                starts_like_www =
                    (byte_at(splitter, start) | 0x20) == 'w' && (byte_at(splitter, position - 1) | 0x20) == 'w';
            is_address |= byte == '.' && has_at_sign;
            has_at_sign |= byte == '@';
        } else if (!alphanumeric && byte != '_' && byte != '-' && byte != '+' &&
                   kind_at(splitter, position, &next) != RN_APOSTROPHE) {
            break;
        }
        after_alphanumeric = alphanumeric;
    }
    size_t beyond;
    char following = byte_at(splitter, position);
    bool has_scheme =
        following == ':' && byte_at(splitter, position + 1) == '/' && byte_at(splitter, position + 2) == '/';
    bool has_path = dots > 0 && following == '/' && is_alphanumeric(splitter, position + 1, &beyond);
    if (has_scheme || has_path || (starts_like_www && dots >= 2))
        return next_space(splitter, position);
    if (is_address)
        return position;
    splitter->plain_until = position;
    return start;
}

static bool next_run_of_letters(rn_splitter *splitter, rn_span *word) {
    bool skips_links = splitter->split == RN_SPLIT_WORDS_OUTSIDE_LINKS;
    for (size_t position = splitter->position, next; position < splitter->text.length; position = next) {
        bool is_letter = kind_at(splitter, position, &next) == RN_LETTER;
        if (is_letter)
            next = end_of_word(splitter, next);
        if (skips_links && byte_at(splitter, next) != ' ' && position >= splitter->plain_until) {
            char byte = splitter->text.bytes[position];
            size_t end = is_letter || is_digit(byte) ? end_of_link(splitter, position)
                         : byte == '@'               ? end_of_handle(splitter, position)
                                                     : position;
            if (end > position) {
                next = end;
                continue;
            }
        }
        if (is_letter) {
            *word = (rn_span){position, next};
            return true;
        }
    }
    return false;
}

static bool next_token(const rn_splitter *splitter, rn_span *word) {
    for (size_t position = splitter->position, next; position < splitter->text.length; position = next) {
        if (kind_at(splitter, position, &next) != RN_SPACE) {
            *word = (rn_span){position, next_space(splitter, next)};
            return true;
        }
    }
    return false;
}

bool rn_next_word(rn_splitter *splitter, rn_span *word) {
    bool found =
        splitter->split == RN_SPLIT_WHITESPACE ? next_token(splitter, word) : next_run_of_letters(splitter, word);
    splitter->position = found ? word->end : splitter->text.length;
    return found;
}

bool rn_is_one_word(const rn_characters *characters, rn_split split, rn_text text) {
    rn_splitter splitter = rn_split_text(characters, split, text);
    rn_span word;
    return rn_next_word(&splitter, &word) && word.start == 0 && word.end == text.length;
}
