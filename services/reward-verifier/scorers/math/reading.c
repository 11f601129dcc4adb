#include "reward-verifier/scorers/math/reading.h"

struct ry_reading ry_read_math(struct ry_str text, unsigned flags, struct ry_arena *arena)
{
    struct ry_reading reading = {.text = text, .flags = flags};

    if (text.size <= RY_MAX_ANSWER_SIZE && ry_lex(text, flags, arena, &reading.tokens)) {
        reading.tree = ry_parse(&reading.tokens, flags, arena, &reading.failure);
    } else {
        reading.tokens = (struct ry_tokens){0};
        reading.failure = (struct ry_parse_failure){.problem = "too long", .is_limit = true};
    }
    return reading;
}
