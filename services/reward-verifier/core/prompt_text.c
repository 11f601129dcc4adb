#include "reward-verifier/core/prompt_text.h"

#include "common/json/json_texts.h"

/* A string, or a list of parts of which only the texts are kept. */
static void append_content(struct ry_buffer *out, struct ry_json_value content,
                           struct ry_arena *arena)
{
    if (content.type != RY_JSON_ARRAY) {
        ry_buffer_append(out, ry_json_text_or_empty(content, arena));
        return;
    }
    RY_JSON_FOR_EACH (part, content.text) {
        ry_buffer_append(out, ry_json_text_or_empty(ry_json_member(part.value, "text"), arena));
        ry_buffer_append_char(out, '\n');
    }
}

struct ry_str ry_prompt_text(struct ry_str json, struct ry_arena *arena)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);
    struct ry_json_value prompt;
    struct ry_buffer text = {0};
    size_t count = 0;
    size_t label_size = 0;

    if (!json.size || !ry_json_read_value(&cursor, &prompt))
        return RY_STR("");
    if (prompt.type != RY_JSON_ARRAY)
        return ry_json_text_or_empty(prompt, arena);
    RY_JSON_FOR_EACH (item, prompt.text) {
        if (item.value.type != RY_JSON_OBJECT)
            continue;
        ry_buffer_format(
            &text, "%s%.*s: ", count++ ? "\n\n" : "",
            RY_STR_ARG(ry_json_text_or_empty(ry_json_member(item.value, "role"), arena)));
        label_size = text.size;
        append_content(&text, ry_json_member(item.value, "content"), arena);
    }
    return ry_str_from(ry_arena_take(arena, &text), count == 1 ? label_size : 0);
}
