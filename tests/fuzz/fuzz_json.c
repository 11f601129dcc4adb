/* Both scanners against jansson, and against each other. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/jansson_oracle.h"

/* Each gives a hash of the places. */
static uint64_t pairs_found(const struct ry_scanner *scanner, struct ry_str text)
{
    struct ry_pairs pairs = {0};
    size_t found[RY_PAIR_BATCH];
    uint64_t hash = RY_HASH_SEED;

    ry_pairs_add(&pairs, '"', ":,");
    ry_pairs_add(&pairs, '\xAD', "\x94");
    for (size_t from = 0, count; (count = scanner->next_pairs(text, &from, &pairs, found));)
        for (size_t i = 0; i < count; i++)
            hash = ry_hash_mix(hash, found[i]);
    return hash;
}

static uint64_t keywords_found(const struct ry_scanner *scanner, struct ry_str text)
{
    struct ry_keywords keywords = {0};
    uint64_t hash = RY_HASH_SEED;

    ry_keywords_add(&keywords, 0, "response");
    ry_keywords_add(&keywords, 1, "答");
    for (size_t end = text.size;
         (end = scanner->last_keyword(text, end, &keywords)) != RY_NOT_FOUND;)
        hash = ry_hash_mix(hash, end);
    return hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct ry_scanner *scanners[] = {&ry_scanner_portable, ry_scanner()};
    struct ry_str text = {(const char *)data, size};

    for (size_t i = 0; i < RY_COUNT(scanners); i++) {
        const char *problem = disagreement_with_jansson(scanners[i], text);

        require(!problem, problem);
    }
    require(scanners[0]->string_end(text) == scanners[1]->string_end(text), "strings end alike");
    require(pairs_found(scanners[0], text) == pairs_found(scanners[1], text) &&
                scanners[0]->last_pair(text, "ox") == scanners[1]->last_pair(text, "ox"),
            "pairs are found alike");
    require(keywords_found(scanners[0], text) == keywords_found(scanners[1], text),
            "keywords are found alike");
    return 0;
}
