/* Both scanners against jansson, and against each other. */
#include "tests/fuzz/fuzz.h"
#include "tests/jansson_oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct ry_pairs pairs = {4, "k>oxsw\xAD\x94"};
    const struct ry_scanner *scanners[] = {&ry_scanner_portable, ry_scanner()};
    struct ry_str text = {(const char *)data, size};

    for (size_t i = 0; i < RY_COUNT(scanners); i++) {
        const char *problem = disagreement_with_jansson(scanners[i], text);

        require(!problem, problem);
    }
    require(scanners[0]->string_end(text) == scanners[1]->string_end(text), "strings end alike");
    require(scanners[0]->first_pair(text, &pairs) == scanners[1]->first_pair(text, &pairs) &&
                scanners[0]->last_pair(text, &pairs) == scanners[1]->last_pair(text, &pairs),
            "pairs are found alike");
    return 0;
}
