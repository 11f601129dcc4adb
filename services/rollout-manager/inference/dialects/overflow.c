#include "rollout-manager/inference/dialects/overflow.h"

enum { MOST_DIGITS = 9 };

static size_t number_of(struct ry_str digits)
{
    size_t number = 0;

    for (size_t i = 0; digits.size <= MOST_DIGITS && i < digits.size; i++)
        number = 10 * number + (size_t)(digits.data[i] - '0');
    return number;
}

static size_t number_after(struct ry_str text, const char *words)
{
    size_t at = ry_str_find(text, 0, words);
    struct ry_str rest = at == RY_NOT_FOUND ? RY_STR("") : ry_str_from(text, at + strlen(words));

    return number_of(ry_str_slice(rest, 0, ry_str_skip(rest, 0, ry_is_digit)));
}

static size_t number_before(struct ry_str text, const char *words)
{
    size_t end = ry_str_find(text, 0, words), start = end;

    if (end == RY_NOT_FOUND)
        return 0;
    while (start && ry_is_digit(text.data[start - 1]))
        start--;
    return number_of(ry_str_slice(text, start, end));
}

bool ry_exceeds_model_length(struct ry_str message)
{
    return ry_str_find(message, 0, "greater than max_model_len") != RY_NOT_FOUND ||
           ry_str_find(message, 0, "This model supports at most") != RY_NOT_FOUND;
}

size_t ry_room_after_overflow(struct ry_str message)
{
    /* SGLang's, vLLM's and OpenAI's. */
    static const char *const inputs[] = {" tokens from the input", " input tokens",
                                         " in the messages", " in your prompt"};
    size_t context = number_after(message, "maximum context length is ");

    /* vLLM stops counting where the prompt is too long for the response. */
    if (ry_str_find(message, 0, "at least") != RY_NOT_FOUND)
        return 0;
    for (size_t i = 0; i < RY_COUNT(inputs); i++) {
        size_t input = number_before(message, inputs[i]);

        if (input)
            return context > input ? context - input : 0;
    }
    return 0;
}
