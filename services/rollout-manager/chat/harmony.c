#include "rollout-manager/chat/harmony.h"

#include "common/json/json_texts.h"

struct part {
    struct ry_str channel;
    struct ry_str recipient;
    struct ry_str body;
};

static bool is_ending_at(struct ry_str text, size_t at)
{
    return ry_str_has_at(text, at, "<|end|>") || ry_str_has_at(text, at, "<|call|>") ||
           ry_str_has_at(text, at, "<|return|>");
}

/* body = TEXT [ "<|end|>" | "<|call|>" | "<|return|>" ] */
static struct ry_str take_body(struct ry_call_reader *reader)
{
    size_t start = reader->at;
    size_t end = ry_str_find(reader->text, start, "<|");

    while (end != RY_NOT_FOUND && !is_ending_at(reader->text, end))
        end = ry_str_find(reader->text, end + 1, "<|");
    reader->at = end == RY_NOT_FOUND ? reader->text.size : ry_str_find(reader->text, end, ">") + 1;
    return ry_str_slice(reader->text, start, end);
}

/* header = [ "to=" NAME ] "<|channel|>" NAME [ "to=" NAME ] [ "<|constrain|>" ] [ NAME ]
 *          "<|message|>" */
static bool take_header(struct ry_call_reader *reader, struct part *part)
{
    struct ry_str content_type;

    *part = (struct part){RY_STR(""), RY_STR(""), RY_STR("")};
    if (ry_call_take(reader, "to="))
        ry_call_take_name(reader, &part->recipient);
    if (!ry_call_take(reader, "<|channel|>") || !ry_call_take_name(reader, &part->channel))
        return false;
    if (ry_call_take(reader, "to="))
        ry_call_take_name(reader, &part->recipient);
    ry_call_take(reader, "<|constrain|>");
    ry_call_take_name(reader, &content_type);
    return ry_call_take(reader, "<|message|>");
}

static bool add_call(struct ry_call_reader *reader, const struct part *part)
{
    static const char NAMESPACE[] = "functions.";
    struct ry_json_value arguments;

    return ry_str_has_at(part->recipient, 0, NAMESPACE) &&
           ry_json_read_whole(part->body, &arguments) &&
           ry_call_add(reader, ry_str_from(part->recipient, sizeof NAMESPACE - 1), arguments.text);
}

bool ry_is_harmony(struct ry_str text)
{
    return take_header(&(struct ry_call_reader){.text = text}, &(struct part){0});
}

bool ry_harmony_read_call(struct ry_call_reader *reader)
{
    struct part part;

    if (!take_header(reader, &part))
        return false;
    part.body = take_body(reader);
    return add_call(reader, &part);
}

static void add_line(struct ry_buffer *out, struct ry_str text)
{
    if (out->size && text.size)
        ry_buffer_append_char(out, '\n');
    ry_buffer_append(out, text);
}

bool ry_harmony_read(struct ry_call_reader *reader, bool takes_calls,
                     struct ry_chat_message *message)
{
    struct ry_buffer text = {0};
    struct ry_buffer reasoning = {0};
    bool has_thought = false;

    while (reader->at < reader->text.size) {
        struct part part;

        ry_call_take(reader, RY_HARMONY_START);
        size_t start = reader->at;

        if (!take_header(reader, &part))
            reader->at = start;
        bool has_header = reader->at > start;

        part.body = take_body(reader);
        if (has_header && !part.recipient.size && ry_str_is(part.channel, "analysis")) {
            add_line(&reasoning, part.body);
            has_thought = true;
        } else if (!has_header || !takes_calls || !add_call(reader, &part)) {
            /* Without the header, as the template refuses a text that has one. */
            add_line(&text, part.body);
        }
    }
    message->text = ry_str_trim(ry_arena_take(reader->arena, &text));
    message->reasoning = ry_str_trim(ry_arena_take(reader->arena, &reasoning));
    return has_thought;
}
