#include "common/config/yaml_reader.h"

#include <stdarg.h>

static bool is_between_documents(yaml_event_type_t type)
{
    return type == YAML_STREAM_START_EVENT || type == YAML_STREAM_END_EVENT ||
           type == YAML_DOCUMENT_START_EVENT || type == YAML_DOCUMENT_END_EVENT;
}

bool ry_yaml_read(struct ry_yaml *yaml, struct ry_str text, bool (*read_root)(void *context),
                  void *context)
{
    bool is_read = true;

    if (!yaml_parser_initialize(&yaml->parser))
        return ry_fail(yaml->error, "out of memory");
    yaml_parser_set_input_string(&yaml->parser, (const unsigned char *)text.data, text.size);
    while (is_read && yaml->event.type != YAML_STREAM_END_EVENT)
        is_read = ry_yaml_advance(yaml) && (is_between_documents(yaml->event.type) ||
                                            ry_yaml_is_null(yaml) || read_root(context));
    yaml->is_malformed = yaml->parser.error != YAML_NO_ERROR;
    yaml_event_delete(&yaml->event);
    yaml_parser_delete(&yaml->parser);
    return is_read;
}

bool ry_yaml_advance(struct ry_yaml *yaml)
{
    const yaml_parser_t *parser = &yaml->parser;

    yaml_event_delete(&yaml->event);
    if (yaml_parser_parse(&yaml->parser, &yaml->event))
        return true;
    bool is_at_tab =
        parser->buffer.pointer < parser->buffer.last && *parser->buffer.pointer == '\t';

    return ry_fail(yaml->error, "%s: line %zu: invalid YAML: %s", yaml->name,
                   parser->problem_mark.line + 1,
                   is_at_tab         ? "indent with spaces, not a tab"
                   : parser->problem ? parser->problem
                                     : "out of memory");
}

bool ry_yaml_fail(struct ry_yaml *yaml, const char *format, ...)
{
    struct ry_error problem;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem.message, sizeof problem.message, format, arguments);
    va_end(arguments);
    return ry_fail(yaml->error, "%s: line %zu: %s", yaml->name, ry_yaml_line(yaml),
                   problem.message);
}

static struct ry_str scalar_of(const struct ry_yaml *yaml)
{
    return (struct ry_str){(const char *)yaml->event.data.scalar.value,
                           yaml->event.data.scalar.length};
}

bool ry_yaml_is_null(const struct ry_yaml *yaml)
{
    return yaml->event.type == YAML_SCALAR_EVENT &&
           yaml->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!scalar_of(yaml).size || ry_str_is(scalar_of(yaml), "~") ||
            ry_str_equal_nocase(scalar_of(yaml), RY_STR("null")));
}

void ry_yaml_key(const struct ry_yaml *yaml, char joiner, char key[RY_YAML_LONGEST_KEY])
{
    struct ry_str text = ry_str_slice(scalar_of(yaml), 0, RY_YAML_LONGEST_KEY - 1);

    for (size_t i = 0; i < text.size; i++) {
        char c = ry_to_lower(text.data[i]);

        key[i] = (char)(ry_is_one_of(c, "-_ ") ? joiner : c > ' ' && c < 0x7F ? c : '?');
    }
    key[text.size] = '\0';
}

const char *ry_yaml_text(struct ry_yaml *yaml, const char *key, struct ry_arena *arena)
{
    if (yaml->event.type != YAML_SCALAR_EVENT)
        ry_yaml_fail(
            yaml, "%s needs one plain value; where it takes several, join them with commas", key);
    else if (memchr(scalar_of(yaml).data, '\0', scalar_of(yaml).size))
        ry_yaml_fail(yaml, "%s holds a NUL character", key);
    else
        return ry_arena_format(arena, "%.*s", RY_STR_ARG(scalar_of(yaml)));
    return NULL;
}
