#include "clients/cli/earlier_reward.h"

#include "common/json/json_scan.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 63, LONGEST_QUOTED = 40 };

static const double FLOAT32_TOLERANCE = 1e-6;

bool ry_rewards_agree(double a, double b)
{
    return fabs(a - b) <= FLOAT32_TOLERANCE * fmax(1, fmax(fabs(a), fabs(b)));
}

/* Spreadsheets in many languages write 0.5 as 0,5. Only 1,500 and its like could be thousands. */
static void mend_decimal_comma(char *number)
{
    char *comma = strchr(number, ',');

    if (comma && (strlen(comma + 1) != 3 || strtol(number, NULL, 10) == 0))
        *comma = '.';
}

static bool read_number(struct ry_str text, double *value)
{
    char number[LONGEST_NUMBER + 1] = "";
    char *end;

    /* strtod also takes "nan", "inf" and hexadecimal. */
    if (text.size > LONGEST_NUMBER || ry_str_skip_any(text, 0, "0123456789+-.,eE") < text.size)
        return false;
    memcpy(number, text.data, text.size);
    mend_decimal_comma(number);
    *value = strtod(number, &end);
    return !*end && isfinite(*value);
}

static bool read_boolean(struct ry_str text, double *value)
{
    *value = ry_str_equal_nocase(text, RY_STR("true"));
    return *value == 1 || ry_str_equal_nocase(text, RY_STR("false"));
}

struct ry_result ry_earlier_reward_read(struct ry_str json, struct ry_arena *arena)
{
    struct ry_str text = json;
    struct ry_result result = {.status = RY_PARTIAL, .reason = "read from the column"};

    if (ry_str_at(json, 0) == '"' &&
        !ry_json_decode(ry_scanner(), (struct ry_json_value){RY_JSON_STRING, json}, arena, &text))
        text = json;
    text = ry_str_trim(text);
    if (!text.size || ry_str_is(text, "null") || ry_str_equal_nocase(text, RY_STR("nan")))
        return ry_result_error("the earlier reward is empty, null or NaN");
    if (!read_boolean(text, &result.reward) && !read_number(text, &result.reward))
        return ry_result_error(ry_arena_format(
            arena, "the earlier reward is %.*s, not a number such as 0.5, or true or false",
            RY_STR_ARG(ry_str_clip(json, LONGEST_QUOTED))));
    if (result.reward > 1 || ry_rewards_agree(result.reward, 1))
        result.status = RY_CORRECT;
    else if (result.reward < 0 || ry_rewards_agree(result.reward, 0))
        result.status = RY_INCORRECT;
    return result;
}
