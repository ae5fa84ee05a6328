#include "core/text/utf8.h"

#include <string.h>

bool rn_utf8_valid(rn_text text) {
    for (size_t position = 0; position < text.length;) {
        unsigned char lead = (unsigned char)text.bytes[position];
        if (lead < 0x80) {
            position++;
            continue;
        }
        size_t start = position, width = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
        if (width > text.length - start)
            return false;
        /* Stray, missing and overlong continuation bytes all fail to survive the round trip. */
        uint32_t point = rn_utf8_read(text, &position);
        char written[RN_UTF8_MAX];
        if (!rn_is_scalar(point) || rn_utf8_write(point, written) != width ||
            memcmp(written, text.bytes + start, width) != 0)
            return false;
    }
    return true;
}
