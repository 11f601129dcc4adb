#include "common/service/settings_file.h"

#include "common/config/yaml_reader.h"
#include "common/service/kinds.h"

struct reading {
    const struct ry_settings_file *file;
    struct ry_yaml yaml;
    struct ry_given general[RY_MOST_SETTINGS];
    struct ry_given own[RY_MOST_SETTINGS];
};

static bool read_value(struct reading *reading, const char *key, struct ry_given *found)
{
    const struct ry_settings_file *file = reading->file;
    size_t index = 0;

    while (index < file->count && strcmp(key, file->given[index].key) != 0)
        index++;
    if (index == file->count || strcmp(key, "config") == 0)
        return ry_yaml_fail(&reading->yaml, "%s is not a setting; --help lists them", key);
    if (ry_yaml_is_null(&reading->yaml))
        return true;
    if (found[index].text)
        return ry_yaml_fail(&reading->yaml, "%s is given twice", key);
    found[index].text = ry_yaml_text(&reading->yaml, key, file->arena);
    found[index].place = ry_arena_format(file->arena, "%s: line %zu: %s", file->name,
                                         ry_yaml_line(&reading->yaml), key);
    return found[index].text != NULL;
}

static bool read_mapping(struct reading *reading, struct ry_given *found)
{
    while (ry_yaml_advance(&reading->yaml)) {
        struct ry_given others[RY_MOST_SETTINGS] = {0};
        char key[RY_YAML_LONGEST_KEY];

        if (reading->yaml.event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (reading->yaml.event.type != YAML_SCALAR_EVENT)
            return ry_yaml_fail(&reading->yaml, "expected a setting's name");
        ry_yaml_key(&reading->yaml, '-', key);
        if (!ry_yaml_advance(&reading->yaml))
            return false;
        bool may_be_section = found == reading->general && ry_kind_named(key) != RY_KIND_COUNT;

        /* "scheduler" is both a section and a setting; its value tells which. */
        if (may_be_section && reading->yaml.event.type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(reading,
                              strcmp(key, reading->file->section) == 0 ? reading->own : others))
                return false;
        } else if (!(may_be_section && ry_yaml_is_null(&reading->yaml)) &&
                   !read_value(reading, key, found)) {
            return false;
        }
    }
    return false;
}

static bool read_stream(struct reading *reading)
{
    while (ry_yaml_advance(&reading->yaml)) {
        yaml_event_type_t type = reading->yaml.event.type;

        if (type == YAML_STREAM_END_EVENT)
            return true;
        if (type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(reading, reading->general))
                return false;
        } else if (type != YAML_STREAM_START_EVENT && type != YAML_DOCUMENT_START_EVENT &&
                   type != YAML_DOCUMENT_END_EVENT && !ry_yaml_is_null(&reading->yaml)) {
            return ry_yaml_fail(&reading->yaml, "expected lines such as \"num-cpus: 2\"");
        }
    }
    return false;
}

bool ry_settings_file_read(const struct ry_settings_file *file, struct ry_str yaml,
                           struct ry_error *error)
{
    struct reading reading = {.file = file};

    if (!ry_yaml_open(&reading.yaml, file->name, yaml, error))
        return false;
    bool is_read = read_stream(&reading);

    ry_yaml_close(&reading.yaml);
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
