/* Any table of pieces and any skeleton: the best stretch against every stretch, and the radius against edits. */
#include "tests/stretch_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_stretches((byte_source){data, size});
    return 0;
}
