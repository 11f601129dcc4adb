#include "reward-verifier/scorers/profiles/qa_words.h"

#include "reward-verifier/scorers/text/python_text.h"

static struct ry_str without_punctuation(struct ry_str text, struct ry_arena *arena)
{
    char *kept = ry_arena_alloc(arena, text.size + 1);
    size_t size = 0;

    for (size_t i = 0; kept && i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || ry_is_alnum(text.data[i]))
            kept[size++] = text.data[i];
    return (struct ry_str){kept ? kept : "", size};
}

static size_t word_end(struct ry_str text, size_t at)
{
    uint32_t code;

    for (size_t size; at < text.size; at += size) {
        size = ry_utf8_decode(text, at, &code);
        if (!ry_py_is_word(code))
            break;
    }
    return at;
}

struct ry_str ry_qa_words(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t last_end = 0;

    text = without_punctuation(ry_py_lower(text, arena), arena);
    for (size_t end, at = 0; (at = ry_py_skip_space(text, at)) < text.size; at = end) {
        end = ry_max(word_end(text, at), ry_py_next(text, at));
        struct ry_str piece = ry_str_slice(text, at, end);

        if (ry_str_is(piece, "a") || ry_str_is(piece, "an") || ry_str_is(piece, "the"))
            continue;
        if (out.size && at > last_end)
            ry_buffer_append_char(&out, ' ');
        ry_buffer_append(&out, piece);
        last_end = end;
    }
    return ry_arena_take(arena, &out);
}
