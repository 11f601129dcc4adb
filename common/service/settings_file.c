#include "common/service/settings_file.h"

#include "common/config/yaml_reader.h"
#include "common/os/input.h"

enum { LARGEST_FILE = 1024 * 1024, TOP_LEVEL = RY_KIND_COUNT };

#define SCORING_KEYS " routes max-body max-queue max-wait lease "

/* A program has only its own table, but must tell another service's key from a misspelt one. Each
 * key stands between spaces. A test compares these with every service's --help. */
static const char *const own_keys[RY_KIND_COUNT] = {
    [RY_SCHEDULER] =
        " docker-socket docker-container min-verifiers max-verifiers scale-backlog scale-calm ",
    [RY_PLACEMENT] = " inventory ",
    [RY_MANAGER] =
        SCORING_KEYS "engines engine-key network-space tool-server tool-key tool-concurrency ",
    [RY_VERIFIER] =
        SCORING_KEYS "allow-code code-workers code-max-time code-max-memory max-sessions "
                     "session-memory python rewards reward-workers reward-timeout judge-url "
                     "judge-model judge-key judge-template judge-concurrency judge-timeout ",
};

struct ry_settings_entry {
    unsigned section; /* A kind, or TOP_LEVEL. */
    struct ry_given given;
};

struct reading {
    struct ry_settings_file *file;
    const struct ry_setting *shared;
    struct ry_arena *arena;
    struct ry_yaml yaml;
};

static bool is_known(const struct reading *reading, unsigned section, const char *key)
{
    char word[RY_YAML_LONGEST_KEY + 2];

    for (const struct ry_setting *row = reading->shared; row->flag; row++)
        if (strcmp(row->flag + strlen("--"), key) == 0)
            return strcmp(key, "config") != 0;
    snprintf(word, sizeof word, " %s ", key);
    for (unsigned kind = 0; kind < RY_KIND_COUNT && !strchr(key, ' '); kind++)
        if ((section == TOP_LEVEL || section == kind) && strstr(own_keys[kind], word))
            return true;
    return false;
}

static const struct ry_given *find(const struct ry_settings_file *file, unsigned section,
                                   const char *key)
{
    for (size_t i = 0; i < file->count; i++)
        if (file->entries[i].section == section && strcmp(file->entries[i].given.key, key) == 0)
            return &file->entries[i].given;
    return NULL;
}

static bool read_value(struct reading *reading, unsigned section, const char *key)
{
    struct ry_settings_file *file = reading->file;
    struct ry_arena *arena = reading->arena;

    if (!is_known(reading, section, key))
        return ry_yaml_fail(&reading->yaml, "%s is not a setting of %s; --help lists them", key,
                            section == TOP_LEVEL ? "any service" : ry_kind_name(section));
    if (ry_yaml_is_null(&reading->yaml))
        return true;
    if (find(file, section, key))
        return ry_yaml_fail(&reading->yaml, "%s is given twice", key);
    struct ry_given given = {.key = ry_arena_format(arena, "%s", key),
                             .text = ry_yaml_text(&reading->yaml, key, arena),
                             .place = ry_arena_format(arena, "%s: line %zu: %s", reading->yaml.name,
                                                      ry_yaml_line(&reading->yaml), key),
                             .origin = section == TOP_LEVEL ? RY_FROM_TOP_LEVEL : RY_FROM_SECTION};

    if (!(file->entries = ry_arena_grow(arena, file->entries, file->count, sizeof *file->entries)))
        return ry_yaml_fail(&reading->yaml, "out of memory");
    file->entries[file->count++] = (struct ry_settings_entry){.section = section, .given = given};
    return given.text != NULL;
}

static bool read_mapping(struct reading *reading, unsigned section)
{
    while (ry_yaml_advance(&reading->yaml)) {
        char key[RY_YAML_LONGEST_KEY];

        if (reading->yaml.event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (reading->yaml.event.type != YAML_SCALAR_EVENT)
            return ry_yaml_fail(&reading->yaml, "expected a setting's name");
        ry_yaml_key(&reading->yaml, '-', key);
        if (!ry_yaml_advance(&reading->yaml))
            return false;
        bool may_be_section = section == TOP_LEVEL && ry_kind_named(key) != RY_KIND_COUNT;

        /* "scheduler" is both a section and a setting; its value tells which. */
        if (may_be_section && reading->yaml.event.type == YAML_MAPPING_START_EVENT) {
            if (!read_mapping(reading, ry_kind_named(key)))
                return false;
        } else if (!(may_be_section && ry_yaml_is_null(&reading->yaml)) &&
                   !read_value(reading, section, key)) {
            return false;
        }
    }
    return false;
}

static bool read_root(void *context)
{
    struct reading *reading = context;

    return reading->yaml.event.type == YAML_MAPPING_START_EVENT
               ? read_mapping(reading, TOP_LEVEL)
               : ry_yaml_fail(&reading->yaml, "expected lines such as \"num-cpus: 2\"");
}

bool ry_settings_file_read(struct ry_settings_file *file, const char *path,
                           const struct ry_setting *shared, struct ry_arena *arena,
                           struct ry_error *error)
{
    struct reading reading = {
        .file = file, .shared = shared, .arena = arena, .yaml = {.name = path, .error = error}};
    struct ry_buffer text = {0};
    bool is_read = ry_input_read_file(path, LARGEST_FILE, &text, error) &&
                   ry_yaml_read(&reading.yaml, ry_buffer_text(&text), read_root, &reading);

    ry_buffer_free(&text);
    return is_read;
}

void ry_settings_file_take(const struct ry_settings_file *file, enum ry_kind kind,
                           struct ry_given *given)
{
    const struct ry_given *found = find(file, kind, given->key);

    if (!given->text && (found || (found = find(file, TOP_LEVEL, given->key))))
        *given = *found;
}
