/* Every scorer but math. The input is a gold, a response, a prompt, extra_info, an option and
 * the row's options, with the byte 1 between them. */
#include "common/json/json_write.h"
#include "reward-verifier/verifier.h"
#include "tests/fuzz/fuzz.h"

static struct ry_str take_field(struct ry_str *input)
{
    struct ry_str field = ry_str_slice(*input, 0, ry_str_find(*input, 0, "\1"));

    *input = ry_str_from(*input, field.size + 1);
    return field;
}

static void score(struct ry_verifier *verifier, const struct ry_row *row)
{
    struct ry_arena arena = {0};
    struct ry_buffer line = {0};
    struct ry_result result = ry_verifier_score(verifier, row, &arena, &line);

    require(result.reason && *result.reason, "every verdict has a reason");
    require(result.status == RY_ERROR ||
                !(result.reward < ry_verifier_refuse(verifier, row, "").reward),
            "no reward is below the scorer's lowest");
    ry_result_write(&line, row->id, 0, &result);
    ry_buffer_free(&line);
    ry_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str input = {(const char *)data, size};
    struct ry_str gold = take_field(&input);
    struct ry_row row = {.golds = &gold, .gold_count = 1, .data_source = RY_STR("aime")};
    struct ry_buffer prompt = {0};
    struct ry_arena arena = {0};
    struct ry_error error;

    row.gold_is_object = ry_str_at(gold, 0) == '{';
    row.gold_is_number = ry_str_at(gold, 0) == '7';
    row.response = take_field(&input);
    ry_json_write_string(&prompt, take_field(&input));
    row.prompt = ry_arena_take(&arena, &prompt);
    row.extra_info = take_field(&input);
    struct ry_str option = take_field(&input);

    row.options = input;
    const char *options[] = {"on_error=lowest", "parts=exact,regex:-1,verl:2", "pattern=(\\w+)=",
                             ry_arena_format(&arena, "%.*s", RY_STR_ARG(option))};
    struct ry_verifier *verifier = ry_verifier_new(
        &(struct ry_verifier_config){"exact", {options, option.size ? 4 : 3}, NULL}, &error);

    for (size_t i = 0; verifier && i < ry_scorer_count; i++) {
        struct ry_buffer name = {0};

        ry_scorer_write_name(&name, i);
        row.scorer = ry_arena_take(&arena, &name);
        if (!ry_str_has_at(row.scorer, 0, "math"))
            score(verifier, &row);
    }
    ry_verifier_free(verifier);
    ry_arena_free(&arena);
    return 0;
}
