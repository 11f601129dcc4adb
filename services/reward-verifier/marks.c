#include "reward-verifier/marks.h"

enum { LONGEST_SPECIAL_TOKEN = 48 };

size_t ry_special_token_size(struct ry_str text, size_t at)
{
    static const char *const tokens[] = {"</s>", "<eos>", "<pad>", "<end_of_turn>"};
    struct ry_str window = ry_str_slice(text, at, at + LONGEST_SPECIAL_TOKEN);

    if (ry_str_has_at(window, 0, "<|") || ry_str_has_at(window, 0, "<｜")) {
        size_t end = ry_str_find(window, 0, ">");

        return end == RY_NOT_FOUND ? 0 : end + 1;
    }
    for (size_t i = 0; i < RY_COUNT(tokens); i++)
        if (ry_str_has_at(window, 0, tokens[i]))
            return strlen(tokens[i]);
    return 0;
}

struct ry_str ry_without_end_tokens(struct ry_str text)
{
    for (text = ry_str_trim(text); ry_str_ends_with(text, ">");) {
        size_t start = text.size - 1;

        while (start > 0 && text.data[start] != '<' && text.size - start < LONGEST_SPECIAL_TOKEN)
            start--;
        if (start + ry_special_token_size(text, start) != text.size)
            break;
        text = ry_str_trim(ry_str_slice(text, 0, start));
    }
    return text;
}

struct ry_str ry_after_thinking(struct ry_str text)
{
    size_t end = ry_str_find_last(text, "</think>");

    return end == RY_NOT_FOUND ? text : ry_str_from(text, end + strlen("</think>"));
}
