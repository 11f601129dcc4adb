#include "rollout-manager/chat/literals.h"

#include "common/json/json_texts.h"
#include "common/json/json_write.h"
#include "rollout-manager/chat/strict_json.h"

struct parser {
    struct ry_call_reader *reader;
    struct ry_buffer json;
    unsigned depth;
};

/* Decodes the escape at `at`, and returns its size. One that is unknown stands for itself. */
static size_t add_escape(struct ry_buffer *out, struct ry_str text, size_t at)
{
    char next = ry_str_at(text, at + 1);
    const char as_unicode[] = {
        '\\', 'u', '0', '0', ry_str_at(text, at + 2), ry_str_at(text, at + 3)};
    char encoded[4];
    uint32_t code;
    size_t size = ry_json_escape_at(text, at, &code);

    if (next == 'x' &&
        ry_json_escape_at((struct ry_str){as_unicode, sizeof as_unicode}, 0, &code)) {
        size = 4;
    } else if (!size) {
        code = next == '\'' ? '\'' : '\\';
        size = next == '\'' ? 2 : 1;
    }
    ry_buffer_append(out, (struct ry_str){encoded, ry_utf8_encode(code, encoded)});
    return size;
}

/* From just after the opening quote. */
static bool read_python_string(struct parser *parser, char quote)
{
    struct ry_call_reader *reader = parser->reader;
    struct ry_str text = reader->text;
    struct ry_buffer decoded = {0};
    size_t at = reader->at;

    while (at < text.size && text.data[at] != quote) {
        if (text.data[at] == '\\')
            at += add_escape(&decoded, text, at);
        else
            ry_buffer_append_char(&decoded, text.data[at++]);
    }
    ry_json_write_string(&parser->json, ry_buffer_text(&decoded));
    parser->json.failed |= decoded.failed;
    ry_buffer_free(&decoded);
    reader->at = ry_min(at + 1, text.size);
    return at < text.size;
}

static bool starts_string(const struct ry_call_reader *reader)
{
    size_t at = ry_str_skip(reader->text, reader->at, ry_is_space);

    return ry_is_one_of(ry_str_at(reader->text, at), "'\"<");
}

/* string = "'" ESCAPED "'" | '"' ESCAPED '"' | GEMMA-QUOTE TEXT GEMMA-QUOTE */
static bool read_string(struct parser *parser)
{
    struct ry_str text;

    if (ry_call_take(parser->reader, "'"))
        return read_python_string(parser, '\'');
    if (ry_call_take(parser->reader, "\""))
        return read_python_string(parser, '"');
    if (!ry_call_take(parser->reader, RY_GEMMA_QUOTE) ||
        !ry_call_take_until(parser->reader, RY_GEMMA_QUOTE, &text))
        return false;
    ry_json_write_string(&parser->json, text);
    return true;
}

static struct ry_str in_json_spelling(struct ry_str text)
{
    if (ry_str_is(text, "True"))
        return RY_STR("true");
    if (ry_str_is(text, "False"))
        return RY_STR("false");
    return ry_str_is(text, "None") ? RY_STR("null") : text;
}

static bool is_word_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "_+-.$") || (c & 0x80);
}

static struct ry_str take_word(struct ry_call_reader *reader)
{
    size_t start = ry_str_skip(reader->text, reader->at, ry_is_space);

    reader->at = ry_str_skip(reader->text, start, is_word_character);
    return ry_str_slice(reader->text, start, reader->at);
}

/* key = string | WORD */
static bool read_key(struct parser *parser)
{
    if (starts_string(parser->reader))
        return read_string(parser);
    struct ry_str word = take_word(parser->reader);

    ry_json_write_string(&parser->json, word);
    return word.size;
}

static bool read_value(struct parser *parser);

/* items = [ item { "," item } [ "," ] ] CLOSER
 * item  = key BINDER value, or just a value if `binder` is NULL */
static bool read_items(struct parser *parser, const char *binder, const char *closer)
{
    if (parser->depth++ == RY_PORTABLE_JSON_DEPTH)
        return false;
    ry_buffer_append_char(&parser->json, binder ? '{' : '[');
    for (bool may_go_on = true; !ry_call_take(parser->reader, closer);
         may_go_on = ry_call_take(parser->reader, ",")) {
        ry_json_item(&parser->json);
        if (!may_go_on || (binder && (!read_key(parser) || !ry_call_take(parser->reader, binder))))
            return false;
        ry_buffer_append(&parser->json, binder ? RY_STR(": ") : RY_STR(""));
        if (!read_value(parser))
            return false;
    }
    ry_buffer_append_char(&parser->json, binder ? '}' : ']');
    parser->depth--;
    return true;
}

/* value = string | "[" items | "{" items | NUMBER | BOOLEAN | NULL */
static bool read_value(struct parser *parser)
{
    struct ry_json_value scalar;

    if (starts_string(parser->reader))
        return read_string(parser);
    if (ry_call_take(parser->reader, "["))
        return read_items(parser, NULL, "]");
    if (ry_call_take(parser->reader, "{"))
        return read_items(parser, ":", "}");
    if (!ry_json_read_whole(in_json_spelling(take_word(parser->reader)), &scalar) ||
        (scalar.type == RY_JSON_NULL && !ry_str_is(scalar.text, "null")))
        return false;
    ry_buffer_append(&parser->json, scalar.text);
    return true;
}

/* call = NAME OPENER items */
static bool take_call(struct ry_call_reader *reader, const char *opener, const char *binder,
                      const char *closer)
{
    struct parser parser = {.reader = reader};
    struct ry_str name;

    if (ry_call_take_name(reader, &name) && ry_call_take(reader, opener) &&
        read_items(&parser, binder, closer))
        return ry_call_add(reader, name, ry_arena_take(reader->arena, &parser.json));
    ry_buffer_free(&parser.json);
    return false;
}

bool ry_take_python_call(struct ry_call_reader *reader)
{
    return take_call(reader, "(", "=", ")");
}

bool ry_take_gemma_call(struct ry_call_reader *reader)
{
    return take_call(reader, "{", ":", "}");
}

bool ry_literal_append(struct ry_buffer *out, struct ry_str text)
{
    struct ry_call_reader reader = {.text = ry_str_trim(text)};
    struct parser parser = {.reader = &reader};
    bool is_read = read_value(&parser) && reader.at == reader.text.size;

    if (is_read)
        ry_buffer_append(out, ry_buffer_text(&parser.json));
    out->failed |= parser.json.failed;
    ry_buffer_free(&parser.json);
    return is_read;
}
