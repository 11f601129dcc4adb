#include "common/config/setting.h"

#include "common/base/values.h"
#include "common/net/credential.h"
#include "common/os/input.h"

#include <stdlib.h>

enum { LONGEST_SECRET = 4096, LARGEST_TOKEN_FILE = 1024 * 1024, HELP_COLUMN = 29 };

struct ry_flag ry_setting_flag(const struct ry_setting *setting, struct ry_given *given)
{
    *given = (struct ry_given){.key = setting->flag + 2, .place = setting->flag};
    bool takes_list =
        setting->placeholder && ry_str_ends_with(ry_str_of(setting->placeholder), ",...");

    return (struct ry_flag){setting->flag, .value = &given->text,
                            .list = takes_list ? &given->repeats : NULL,
                            .is_switch = !setting->placeholder};
}

const char *ry_variable(const char *name, struct ry_arena *arena)
{
    const char *given = getenv(name);
    struct ry_str text = ry_str_trim(ry_str_of(given ? given : ""));

    return text.size ? ry_arena_format(arena, "%.*s", RY_STR_ARG(text)) : NULL;
}

void ry_setting_take_variable(struct ry_given *given, struct ry_arena *arena)
{
    char name[64] = "ROLLYARD_";
    char *end = name + strlen(name);

    for (const char *c = given->key; *c; c++)
        *end++ = (char)(*c == '-' ? '_' : *c - 'a' + 'A');
    const char *text = ry_variable(name, arena);

    for (size_t i = given->repeats.count; i-- > 1;)
        given->text = ry_arena_format(arena, "%s,%s", given->repeats.items[i - 1], given->text);
    if (given->text) {
        given->origin = RY_FROM_FLAG;
    } else if (text) {
        given->text = text;
        given->origin = RY_FROM_VARIABLE;
        given->place = ry_arena_format(arena, "%s", name);
    }
}

bool ry_setting_read(const struct ry_setting *setting, const struct ry_given *given, void *values,
                     struct ry_error *error)
{
    const char *text = given->text ? given->text : setting->fallback;
    struct ry_error problem;

    return !text || setting->read(text, (char *)values + setting->offset, &problem) ||
           ry_fail(error, "%s %s", given->place ? given->place : setting->flag, problem.message);
}

void ry_setting_print(const struct ry_setting *setting, FILE *out)
{
    fprintf(out, "  %s %-*s%s", setting->flag, HELP_COLUMN - (int)strlen(setting->flag),
            setting->placeholder ? setting->placeholder : "", setting->help);
    if (setting->fallback)
        fprintf(out, " (default %s)", setting->fallback);
}

bool ry_setting_text(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return *text || ry_fail(error, "must not be empty");
}

bool ry_setting_secret(const char *text, void *value, struct ry_error *error)
{
    *(const char **)value = text;
    return ry_is_visible_word(text, LONGEST_SECRET) ||
           ry_fail(error, "must be 1 to %d visible ASCII characters, without spaces",
                   LONGEST_SECRET);
}

bool ry_setting_switch(const char *text, void *value, struct ry_error *error)
{
    return ry_read_switch(text, value) || ry_fail(error, "must be true or false, not \"%s\"", text);
}

bool ry_setting_size(const char *text, void *value, struct ry_error *error)
{
    double *size = value;

    return (ry_read_size(text, size) && *size >= 1024 && *size <= 0x1p40) ||
           ry_fail(error, "must be a size from 1KiB to 1TiB, not \"%s\"", text);
}

bool ry_setting_duration(const char *text, void *value, struct ry_error *error)
{
    double *seconds = value;

    return (ry_read_duration(text, seconds) && *seconds >= 0.01 && *seconds <= 86400) ||
           ry_fail(error, "must be a time from 10ms to 24h, not \"%s\"", text);
}

bool ry_token_read_file(const char *path, const char **token, struct ry_arena *arena,
                        struct ry_error *error)
{
    struct ry_buffer text = {0};
    struct ry_error problem;
    bool is_read = ry_input_read_file(path, LARGEST_TOKEN_FILE, &text, error);
    struct ry_str content = ry_str_trim(ry_buffer_text(&text));

    if (is_read &&
        !ry_setting_secret(ry_arena_format(arena, "%.*s", RY_STR_ARG(content)), token, &problem))
        is_read = ry_fail(error, "the token in %s %s", path, problem.message);
    ry_buffer_free(&text);
    return is_read;
}
