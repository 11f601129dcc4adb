#include "common/service/settings_file.h"

#include "common/service/kinds.h"

#include <yaml.h>

enum { LONGEST_KEY = 64, MOST_SETTINGS = 64 };

/* Events, not a loaded document, so that deep nesting is refused before it costs anything. */
struct reading {
    const struct ry_settings_file *file;
    struct ry_error *error;
    yaml_parser_t parser;
    yaml_event_t event;
    struct ry_given general[MOST_SETTINGS];
    struct ry_given own[MOST_SETTINGS];
};

static bool fail_here(struct reading *reading, const char *problem, const char *key)
{
    return ry_fail(reading->error, "%s: line %zu: %s%s", reading->file->name,
                   reading->event.start_mark.line + 1, key, problem);
}

static bool advance(struct reading *reading)
{
    const yaml_parser_t *parser = &reading->parser;

    yaml_event_delete(&reading->event);
    return yaml_parser_parse(&reading->parser, &reading->event) ||
           ry_fail(reading->error, "%s: line %zu: invalid YAML: %s", reading->file->name,
                   parser->problem_mark.line + 1,
                   parser->problem ? parser->problem : "out of memory");
}

static struct ry_str scalar_text(const yaml_event_t *event)
{
    return (struct ry_str){(const char *)event->data.scalar.value, event->data.scalar.length};
}

static bool is_null(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT &&
           event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!scalar_text(event).size || ry_str_is(scalar_text(event), "~") ||
            ry_str_equal_nocase(scalar_text(event), RY_STR("null")));
}

/* In lower case, with hyphens, and safe to print. */
static void read_key(struct ry_str text, char key[LONGEST_KEY])
{
    size_t size = ry_min(text.size, LONGEST_KEY - 1);

    for (size_t i = 0; i < size; i++) {
        char c = ry_to_lower(text.data[i]);

        key[i] = (char)(ry_is_one_of(c, "_ ") ? '-' : c > ' ' && c < 0x7F ? c : '?');
    }
    key[size] = '\0';
}

static bool read_value(struct reading *reading, const char *key, struct ry_given *found)
{
    const struct ry_settings_file *file = reading->file;
    size_t index = 0;

    while (index < file->count && strcmp(key, file->given[index].key) != 0)
        index++;
    if (index == file->count || strcmp(key, "config") == 0)
        return fail_here(reading, " is not a setting; --help lists them", key);
    if (reading->event.type != YAML_SCALAR_EVENT)
        return fail_here(reading, " needs one plain value", key);
    if (is_null(&reading->event))
        return true;
    if (found[index].text)
        return fail_here(reading, " is given twice", key);
    if (memchr(scalar_text(&reading->event).data, '\0', scalar_text(&reading->event).size))
        return fail_here(reading, " holds a NUL character", key);
    found[index].text =
        ry_arena_format(file->arena, "%.*s", RY_STR_ARG(scalar_text(&reading->event)));
    found[index].place = ry_arena_format(file->arena, "%s: line %zu: %s", file->name,
                                         reading->event.start_mark.line + 1, key);
    return true;
}

static bool read_mapping(struct reading *reading, struct ry_given *found)
{
    while (advance(reading)) {
        struct ry_given others[MOST_SETTINGS] = {0};
        char key[LONGEST_KEY];

        if (reading->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (reading->event.type != YAML_SCALAR_EVENT)
            return fail_here(reading, "expected a setting's name", "");
        read_key(scalar_text(&reading->event), key);
        if (!advance(reading))
            return false;
        bool may_be_section = found == reading->general && ry_kind_named(key) != RY_KIND_COUNT;

        /* "scheduler" is both a section and a setting; its value tells which. */
        if (may_be_section && reading->event.type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(reading,
                              strcmp(key, reading->file->section) == 0 ? reading->own : others))
                return false;
        } else if (!(may_be_section && is_null(&reading->event)) &&
                   !read_value(reading, key, found)) {
            return false;
        }
    }
    return false;
}

static bool read_stream(struct reading *reading)
{
    while (advance(reading)) {
        yaml_event_type_t type = reading->event.type;

        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(reading, reading->general))
                return false;
        } else if (type != YAML_STREAM_START_EVENT && type != YAML_DOCUMENT_START_EVENT &&
                   type != YAML_DOCUMENT_END_EVENT && !is_null(&reading->event)) {
            return fail_here(reading, "expected lines such as \"num-cpus: 2\"", "");
        }
    }
    return false;
}

bool ry_settings_file_read(const struct ry_settings_file *file, struct ry_str yaml,
                           struct ry_error *error)
{
    struct reading reading = {.file = file, .error = error};

    if (file->count > MOST_SETTINGS || !yaml_parser_initialize(&reading.parser))
        return ry_fail(error, "out of memory");
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)yaml.data, yaml.size);
    bool is_read = read_stream(&reading);

    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    for (size_t i = 0; is_read && i < file->count; i++) {
        const struct ry_given *found = reading.own[i].text ? &reading.own[i] : &reading.general[i];

        if (file->given[i].text || !found->text)
            continue;
        file->given[i].text = found->text;
        file->given[i].place = found->place;
        file->given[i].origin = reading.own[i].text ? RY_FROM_SECTION : RY_FROM_TOP_LEVEL;
    }
    return is_read;
}
