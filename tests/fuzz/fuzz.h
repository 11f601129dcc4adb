/* fuzz.h: libFuzzer's entry point, and a check that it reports. */
#ifndef RY_TESTS_FUZZ_H
#define RY_TESTS_FUZZ_H

#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *claim)
{
    if (holds)
        return;
    fprintf(stderr, "not true: %s\n", claim);
    abort();
}

#endif
