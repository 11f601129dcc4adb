#include "common/config/setting_table.h"

#include "common/base/values.h"

#include <math.h>
#include <stdlib.h>

struct ry_shown ry_show_setting(const json_t *value)
{
    char *json = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
    struct ry_str text = ry_str_of(json ? json : "unset");
    struct ry_shown shown;

    snprintf(shown.text, sizeof shown.text, "%.*s%s",
             RY_STR_ARG(ry_str_clip(text, RY_LONGEST_SHOWN)),
             text.size > RY_LONGEST_SHOWN ? "..." : "");
    free(json);
    return shown;
}

/* Each of these returns a new reference to the value's one spelling, or NULL. */

static json_t *read_number(const struct ry_job_setting *setting, const json_t *value, void *place,
                           struct ry_error *error)
{
    bool is_time = setting->type == RY_SETTING_TIME;
    bool is_whole = !is_time && setting->type != RY_SETTING_NUMBER;
    double number = json_is_number(value) ? json_number_value(value) : NAN;

    if (json_is_string(value))
        (is_time ? ry_read_duration : ry_read_number)(json_string_value(value), &number);
    if (!(number >= setting->least && number <= setting->most) ||
        (is_whole && number != floor(number))) {
        ry_fail(error, "`%s` must be %s from %.16g to %.16g%s, not %s", setting->key,
                is_time    ? "a time"
                : is_whole ? "a whole number"
                           : "a number",
                setting->least, setting->most, is_time ? " s" : "", ry_show_setting(value).text);
        return NULL;
    }
    if (setting->type == RY_SETTING_COUNT)
        *(size_t *)place = (size_t)number;
    else
        *(double *)place = number;
    return is_whole ? json_integer((json_int_t)number) : json_real(number);
}

static json_t *read_size(const struct ry_job_setting *setting, const json_t *value, size_t *place,
                         struct ry_error *error)
{
    double bytes = json_is_number(value) ? json_number_value(value) : NAN;

    if (json_is_string(value))
        ry_read_size(json_string_value(value), &bytes);
    if (bytes >= setting->least && bytes <= setting->most)
        return json_integer((json_int_t)(*place = (size_t)bytes));
    ry_fail(error, "`%s` must be a size from %g to %s, not %s", setting->key, setting->least,
            ry_size_words(setting->most).text, ry_show_setting(value).text);
    return NULL;
}

static json_t *read_switch(const struct ry_job_setting *setting, const json_t *value, bool *place,
                           struct ry_error *error)
{
    *place = json_is_true(value);
    if (json_is_boolean(value) ||
        (json_is_string(value) && ry_read_switch(json_string_value(value), place)))
        return json_boolean(*place);
    ry_fail(error, "`%s` must be true or false, not %s", setting->key, ry_show_setting(value).text);
    return NULL;
}

static bool is_text(const json_t *value)
{
    return json_string_length(value) > 0;
}

static json_t *read_container(const struct ry_job_setting *setting, json_t *value, json_t **place,
                              struct ry_error *error)
{
    bool is_list = setting->type == RY_SETTING_LIST;
    json_t *copy =
        is_list && json_is_string(value) ? json_pack("[O]", value) : json_deep_copy(value);
    bool is_good = (is_list ? json_is_array(copy) : json_is_object(copy)) &&
                   (double)(json_array_size(copy) + json_object_size(copy)) <= setting->most;

    for (size_t i = 0; i < json_array_size(copy); i++)
        is_good &= is_text(json_array_get(copy, i));
    if (is_good)
        return *place = copy;
    ry_fail(error,
            is_list ? "`%s` must be a list of up to %g texts, none empty"
                    : "`%s` must be an object of up to %g members",
            setting->key, setting->most);
    json_decref(copy);
    return NULL;
}

static json_t *read_value(const struct ry_job_setting *setting, json_t *value, void *place,
                          struct ry_error *error)
{
    switch (setting->type) {
    case RY_SETTING_SIZE:
        return read_size(setting, value, place, error);
    case RY_SETTING_SWITCH:
        return read_switch(setting, value, place, error);
    case RY_SETTING_LIST:
    case RY_SETTING_OBJECT:
        return read_container(setting, value, place, error);
    case RY_SETTING_TEXT:
        if (!is_text(value)) {
            ry_fail(error, "`%s` must be a text, not %s", setting->key,
                    ry_show_setting(value).text);
            return NULL;
        }
        value = json_copy(value);
        *(const char **)place = json_string_value(value);
        return value;
    default:
        return read_number(setting, value, place, error);
    }
}

static bool is_silent(const struct ry_job_setting *setting, const json_t *value)
{
    return !value || json_is_null(value) ||
           (setting->type == RY_SETTING_LIST && json_is_array(value) && !json_array_size(value)) ||
           (setting->type == RY_SETTING_OBJECT && json_is_object(value) &&
            !json_object_size(value));
}

bool ry_job_setting_read(const struct ry_job_setting *setting, json_t *given, json_t *json,
                         void *values, struct ry_error *error)
{
    json_t *value = json_object_get(given, setting->key);

    if (is_silent(setting, value) && !setting->fallback)
        return true;
    value = is_silent(setting, value) ? json_loads(setting->fallback, JSON_DECODE_ANY, NULL)
                                      : json_incref(value);
    ry_fail(error, "out of memory");
    bool is_read =
        value && json_object_set_new(
                     json, setting->key,
                     read_value(setting, value, (char *)values + setting->offset, error)) == 0;

    json_decref(value);
    return is_read;
}

bool ry_setting_table_read(const struct ry_setting_table *table, json_t *given, json_t *json,
                           void *values, struct ry_error *error)
{
    bool is_read = json_is_object(given) || ry_fail(error, "expected a JSON object");

    for (size_t i = 0; is_read && i < table->count; i++)
        is_read = ry_job_setting_read(&table->rows[i], given, json, values, error);
    return is_read;
}

bool ry_setting_table_has(const struct ry_setting_table *table, struct ry_str key)
{
    for (size_t i = 0; i < table->count; i++)
        if (ry_str_is(key, table->rows[i].key))
            return true;
    return false;
}

bool ry_setting_table_agree(const struct ry_setting_table *table, const json_t *old,
                            const json_t *new, struct ry_error *error)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct ry_job_setting *setting = &table->rows[i];
        const json_t *before = json_object_get(old, setting->key);
        const json_t *now = json_object_get(new, setting->key);

        if (!setting->may_change && before != now && !json_equal(before, now))
            return ry_fail(error, "`%s` was %s, and is now %s", setting->key,
                           ry_show_setting(before).text, ry_show_setting(now).text);
    }
    return true;
}
