#include "reward-verifier/core/options.h"

#include "common/base/take.h"

#include <math.h>
#include <stdio.h>

const char *ry_option_value(const char *option, const char *key)
{
    if (!ry_str_is(ry_option_key(option), key))
        return NULL;
    return option[strlen(key)] ? option + strlen(key) + 1 : "true";
}

const char *ry_option_text(const struct ry_options *options, const char *key)
{
    const char *text = NULL;

    for (size_t i = options->count; !text && i-- > 0;)
        text = ry_option_value(options->items[i], key);
    return text;
}

const struct ry_option *ry_option_find(const struct ry_option *table, struct ry_str key)
{
    for (; table && table->key; table++)
        if (ry_str_is(key, table->key))
            return table;
    return NULL;
}

static bool read_choice(const char *choices, const char *text, unsigned *index,
                        struct ry_error *error)
{
    struct ry_str rest = ry_str_of(choices);

    for (*index = 0; rest.size; ++*index)
        if (ry_str_is(ry_take_until(&rest, "|"), text))
            return true;
    rest = ry_str_of(choices);
    for (struct ry_error listed = {""}; rest.size; listed = *error) {
        struct ry_str word = ry_take_until(&rest, "|");

        ry_fail(error, "%s%s%.*s", listed.message,
                !*listed.message ? ""
                : rest.size      ? ", "
                                 : " or ",
                RY_STR_ARG(word));
    }
    return false;
}

/* A failure's message says what the value must be. */
static bool read_value(const struct ry_option *row, const char *text, void *value,
                       struct ry_error *error)
{
    double *number = value;

    switch (row->type) {
    case RY_OPTION_SWITCH:
        return ry_read_switch(text, value) || ry_fail(error, "true or false");
    case RY_OPTION_NUMBER:
        return (ry_read_number(text, number) && *number >= row->least && *number < row->bound) ||
               ry_fail(error, "a number from %g to below %g", row->least, row->bound);
    case RY_OPTION_WHOLE:
        return (ry_read_number(text, number) && *number >= row->least && *number < row->bound &&
                *number == floor(*number)) ||
               ry_fail(error, "a whole number from %.0f to %.0f", row->least, row->bound - 1);
    case RY_OPTION_TIME:
        return (ry_read_duration(text, number) && *number > 0) ||
               ry_fail(error, "a time such as 2s");
    case RY_OPTION_SIZE:
        return (ry_read_size(text, number) && *number >= row->least) ||
               ry_fail(error, "a size from %s", ry_size_words(row->least).text);
    case RY_OPTION_CHOICE:
        return read_choice(row->placeholder, text, value, error);
    case RY_OPTION_TEXT:
        *(const char **)value = text;
        break;
    case RY_OPTION_REPEATED:
        break;
    }
    return true;
}

bool ry_options_read(const struct ry_options *options, const struct ry_option *table, void *values,
                     struct ry_error *error)
{
    for (const struct ry_option *row = table; row && row->key; row++) {
        const char *text = ry_option_text(options, row->key);
        void *value = (char *)values + row->offset;
        struct ry_error wanted;

        if (text || (text = row->fallback)) {
            if (!read_value(row, text, value, &wanted))
                return ry_fail(error, "the option %s must be %s, not \"%s\"", row->key,
                               wanted.message, text);
        } else if (row->type >= RY_OPTION_NUMBER && row->type <= RY_OPTION_SIZE) {
            *(double *)value = NAN;
        }
    }
    return true;
}

struct ry_words ry_option_form(const struct ry_option *option)
{
    struct ry_words form;

    snprintf(form.text, sizeof form.text, option->placeholder ? "%s=%s" : "%s", option->key,
             option->placeholder);
    return form;
}
