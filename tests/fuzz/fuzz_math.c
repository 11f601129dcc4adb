/* The math scorers. The input is a gold, the byte 1, and a response. */
#include "common/json/json_write.h"
#include "reward-verifier/verifier.h"
#include "tests/fuzz/fuzz.h"

static enum ry_status score(struct ry_verifier *verifier, struct ry_str gold,
                            struct ry_str response)
{
    struct ry_buffer prompt = {0};

    /* The response is its own prompt, so that any answer may be found restated. */
    ry_json_write_string(&prompt, response);
    struct ry_row row = {
        .response = response, .golds = &gold, .gold_count = 1, .prompt = ry_buffer_text(&prompt)};
    struct ry_arena arena = {0};
    struct ry_buffer explanation = {0};
    struct ry_result result = ry_verifier_score(verifier, &row, &arena, &explanation);

    require(result.reason && *result.reason, "every verdict has a reason");
    require(result.status == RY_ERROR ? isnan(result.reward)
                                      : result.reward == (result.status == RY_CORRECT),
            "only a correct answer is rewarded, and an error has no number");
    ry_buffer_free(&prompt);
    ry_buffer_free(&explanation);
    ry_arena_free(&arena);
    return result.status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"require_simplified", "rel_tol=0.001"};
    static const struct ry_verifier_config configs[] = {
        {.scorer = "math"}, {.scorer = "math-lenient"}, {.options = {options, 2}}};
    static struct ry_verifier *verifiers[RY_COUNT(configs)];
    struct ry_str input = {(const char *)data, size};
    size_t split = ry_min(ry_str_find(input, 0, "\1"), size);
    struct ry_str gold = ry_str_slice(input, 0, split);
    struct ry_str response = ry_str_from(input, split + 1);
    struct ry_error error;

    for (size_t i = 0; i < RY_COUNT(configs); i++)
        if (!verifiers[i])
            verifiers[i] = ry_verifier_new(&configs[i], &error);
    enum ry_status strict = score(verifiers[0], gold, response);

    if (strict == RY_CORRECT || strict == RY_NO_ANSWER)
        require(score(verifiers[1], gold, response) == RY_CORRECT || strict != RY_CORRECT,
                "math-lenient accepts all that math accepts");
    if (strict != RY_NO_ANSWER && size % 4 == 0)
        score(verifiers[2], gold, response);
    return 0;
}
