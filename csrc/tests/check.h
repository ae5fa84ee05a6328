/* An assertion that NDEBUG cannot remove. It aborts, so that a fuzzer keeps the input. */
#ifndef RN_CHECK_H
#define RN_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                                    \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

#define OK(call) CHECK((call) == RN_OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
