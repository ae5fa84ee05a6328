/* UTF-8. The core trusts its texts to be valid, as Python's always are; text from a file is checked first. */
#ifndef RN_UTF8_H
#define RN_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RN_UTF8_MAX 4

/* Borrowed bytes, with no terminator: NUL is an ordinary character. */
typedef struct {
    const char *bytes;
    size_t length;
} rn_text;

/* A range of bytes in a text. */
typedef struct {
    size_t start, end;
} rn_span;

static inline rn_text rn_slice(rn_text text, size_t start, size_t end) {
    return (rn_text){text.bytes + start, end - start};
}

static inline bool rn_is_scalar(int64_t point) {
    return point >= 0 && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF);
}

/* Reads the code point at *position, and moves past it. */
static inline uint32_t rn_utf8_read(rn_text text, size_t *position) {
    const unsigned char *bytes = (const unsigned char *)text.bytes + *position;
    if (bytes[0] < 0x80) {
        *position += 1;
        return bytes[0];
    }
    size_t width = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t point = bytes[0] & (0x7Fu >> width);
    for (size_t i = 1; i < width; i++)
        point = point << 6 | (bytes[i] & 0x3Fu);
    *position += width;
    return point;
}

static inline size_t rn_utf8_write(uint32_t point, char *out) {
    if (point < 0x80) {
        out[0] = (char)point;
        return 1;
    }
    size_t width = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = width - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3F));
    out[0] = (char)((0xF00u >> width | point) & 0xFF);
    return width;
}

bool rn_utf8_valid(rn_text text);

#endif
