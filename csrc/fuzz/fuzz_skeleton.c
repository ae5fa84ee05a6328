/* Any text through a skeleton and a word finder, whose tables may be damaged.
 * An input is a number of changes to the tables, each as two bytes of offset and the new byte, and then the text. */
#include "tests/small_finder.h"

enum { MOST_CHANGES = 8, CHANGE_BYTES = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t start = size ? 1 + data[0] % MOST_CHANGES * (size_t)CHANGE_BYTES : 1;
    if (size < start)
        return -1;
    finder_file file = sound_finder_file();
    for (size_t i = 1; i < start; i += CHANGE_BYTES)
        ((uint8_t *)&file)[(size_t)(data[i] << 8 | data[i + 1]) % sizeof file] = data[i + 2];
    small_finder loaded;
    rn_status status = load_finder(&loaded, &file);
    CHECK(status == RN_OK || start > 1);
    if (status == RN_OK) {
        rn_bytes spelt = {0};
        append_spelt_out(data + start, size - start, &spelt);
        rn_text text = exact_copy(rn_view(&spelt));
        check_finder(&loaded, text);
        if (text.length < 128 && data[0] >= 0xC0)
            check_reach(&loaded, text, 1 + size % 2);
        free((void *)text.bytes);
        free(spelt.items);
    }
    free_finder(&loaded);
    return 0;
}
