#include "rollout-manager/chat/call_reader.h"

#include "rollout-manager/chat/strict_json.h"

bool ry_call_take(struct ry_call_reader *reader, const char *mark)
{
    size_t at = ry_str_skip(reader->text, reader->at, ry_is_space);

    if (!ry_str_has_at(reader->text, at, mark))
        return false;
    reader->at = at + strlen(mark);
    return true;
}

bool ry_call_take_until(struct ry_call_reader *reader, const char *mark, struct ry_str *text)
{
    size_t end = ry_str_find(reader->text, reader->at, mark);

    if (end == RY_NOT_FOUND)
        return false;
    *text = ry_str_slice(reader->text, reader->at, end);
    reader->at = end + strlen(mark);
    return true;
}

bool ry_call_take_name(struct ry_call_reader *reader, struct ry_str *name)
{
    size_t start = ry_str_skip(reader->text, reader->at, ry_is_space);

    reader->at = ry_str_skip(reader->text, start, ry_is_tool_name_character);
    *name = ry_str_slice(reader->text, start, reader->at);
    return ry_is_tool_name(*name);
}

bool ry_call_take_json(struct ry_call_reader *reader, struct ry_json_value *value)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_str_from(reader->text, reader->at));
    bool is_read = ry_json_read_value(&cursor, value);

    reader->at += cursor.at;
    return is_read;
}

bool ry_call_add(struct ry_call_reader *reader, struct ry_str name, struct ry_str arguments)
{
    if (reader->call_count == RY_MOST_MESSAGE_CALLS || !ry_is_tool_name(name) ||
        ry_str_at(arguments, 0) != '{' || !ry_json_is_portable(arguments, reader->arena))
        return false;
    if (!reader->calls)
        reader->calls =
            ry_arena_alloc(reader->arena, RY_MOST_MESSAGE_CALLS * sizeof *reader->calls);
    if (!reader->calls)
        return false;
    reader->calls[reader->call_count++] = (struct ry_tool_call){RY_STR(""), name, arguments};
    return true;
}
