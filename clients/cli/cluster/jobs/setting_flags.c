#include "clients/cli/cluster/jobs/setting_flags.h"

#include <stdio.h>

static void name_flag(const struct ry_job_setting *setting, char flag[RY_LONGEST_FLAG])
{
    bool is_plural = strcmp(setting->key, "options") == 0 || strcmp(setting->key, "engines") == 0;

    snprintf(flag, RY_LONGEST_FLAG, "--%.*s", (int)strlen(setting->key) - is_plural, setting->key);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
}

void ry_print_job_setting(const struct ry_job_setting *setting)
{
    static const char *const placeholders[] = {[RY_SETTING_COUNT] = "N",
                                               [RY_SETTING_WHOLE] = "N",
                                               [RY_SETTING_NUMBER] = "X",
                                               [RY_SETTING_TIME] = "TIME",
                                               [RY_SETTING_SIZE] = "SIZE",
                                               [RY_SETTING_SWITCH] = "",
                                               [RY_SETTING_TEXT] = "TEXT",
                                               [RY_SETTING_LIST] = "TEXT...",
                                               [RY_SETTING_OBJECT] = "KEY=VALUE..."};
    bool shows_default = setting->fallback && setting->type != RY_SETTING_SWITCH;
    char flag[RY_LONGEST_FLAG];

    name_flag(setting, flag);
    const char *shown = flag + (strlen(setting->key) == 1);

    printf("  %s %-*s%s", shown, 25 - (int)strlen(shown), placeholders[setting->type],
           setting->help);
    printf(shows_default ? " (%s)\n" : "\n%.0s", shows_default ? setting->fallback : "");
}

/* A value is JSON where it can be read so, except for a scorer, whose options are text. */
static bool add_member(json_t *object, const struct ry_job_setting *setting, const char *flag,
                       const char *item, struct ry_error *error)
{
    const char *equals = strchr(item, '=');

    if (!equals && *item && strcmp(setting->key, "options") == 0)
        return json_object_set_new(object, item, json_string("true")) == 0 ||
               ry_fail(error, "%s is not UTF-8", flag);
    if (!equals || equals == item)
        return ry_fail(error, "%s takes KEY=VALUE, not \"%s\"", flag, item);
    json_t *value =
        strcmp(setting->key, "options") == 0 ? NULL : json_loads(equals + 1, JSON_DECODE_ANY, NULL);

    return json_object_setn_new(object, item, (size_t)(equals - item),
                                value ? value : json_string(equals + 1)) == 0 ||
           ry_fail(error, "%s is not UTF-8", flag);
}

/* The names of tools have no commas, so one flag may give several. */
static bool add_items(json_t *list, const struct ry_job_setting *setting, const char *items)
{
    const char *separators = strcmp(setting->key, "tools") == 0 ? "," : "";

    for (;; items++) {
        size_t size = strcspn(items, separators);

        if (json_array_append_new(list, json_stringn(items, size)) != 0)
            return false;
        if (!*(items += size))
            return true;
    }
}

static bool add_setting(json_t *settings, const struct ry_job_setting *setting,
                        const struct ry_given_setting *given, struct ry_error *error)
{
    bool is_object = setting->type == RY_SETTING_OBJECT;

    if (!given->value && !given->list.count)
        return true;
    json_t *value = given->value ? json_string(given->value)
                    : is_object  ? json_object()
                                 : json_array();
    bool is_added = json_object_set_new(settings, setting->key, value) == 0;

    ry_fail(error, "%s is not UTF-8", given->flag);
    for (size_t i = 0; is_added && i < given->list.count; i++)
        is_added = is_object ? add_member(value, setting, given->flag, given->list.items[i], error)
                             : add_items(value, setting, given->list.items[i]);
    return is_added;
}

void ry_setting_flags_add(struct ry_setting_flags *settings, struct ry_flag *flags)
{
    while (flags->name)
        flags++;
    for (size_t i = 0; i < settings->table->count; i++) {
        struct ry_given_setting *given = &settings->given[i];
        enum ry_setting_type type = settings->table->rows[i].type;
        bool is_repeated = type == RY_SETTING_LIST || type == RY_SETTING_OBJECT;

        name_flag(&settings->table->rows[i], given->flag);
        flags[i] = (struct ry_flag){.name = given->flag,
                                    .short_name = strcmp(given->flag, "--n") == 0 ? "-n" : NULL,
                                    .value = is_repeated ? NULL : &given->value,
                                    .list = is_repeated ? &given->list : NULL,
                                    .is_switch = type == RY_SETTING_SWITCH};
    }
}

json_t *ry_setting_flags_json(const struct ry_setting_flags *settings, struct ry_error *error)
{
    json_t *json = json_object();
    bool is_read = json || ry_fail(error, "out of memory");

    for (size_t i = 0; is_read && i < settings->table->count; i++)
        is_read = add_setting(json, &settings->table->rows[i], &settings->given[i], error);
    if (is_read)
        return json;
    json_decref(json);
    return NULL;
}
