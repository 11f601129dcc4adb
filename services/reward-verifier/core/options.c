#include "reward-verifier/core/options.h"

#include "common/base/values.h"

bool ry_option_keys_have(const struct ry_option_keys *keys, struct ry_str key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (ry_str_is(key, keys->items[i]))
            return true;
    return false;
}

void ry_option_keys_add(struct ry_option_keys *keys, const char *key)
{
    if (keys->count < RY_MOST_OPTION_KEYS && !ry_option_keys_have(keys, ry_str_of(key)))
        keys->items[keys->count++] = key;
}

struct ry_str ry_option_key(const char *option)
{
    return (struct ry_str){option, strcspn(option, "=")};
}

const char *ry_option_text(const struct ry_options *options, const char *key)
{
    if (options->asked)
        ry_option_keys_add(options->asked, key);
    for (size_t i = options->count; i-- > 0;) {
        const char *option = options->items[i];

        if (ry_str_is(ry_option_key(option), key))
            return option[strlen(key)] ? option + strlen(key) + 1 : "true";
    }
    return NULL;
}

bool ry_option_flag(const struct ry_options *options, const char *key, bool *value,
                    struct ry_error *error)
{
    const char *text = ry_option_text(options, key);

    return !text || ry_read_switch(text, value) ||
           ry_fail(error, "the option %s must be true or false, not \"%s\"", key, text);
}

bool ry_option_number(const struct ry_options *options, const char *key, double low, double high,
                      double *value, struct ry_error *error)
{
    const char *text = ry_option_text(options, key);
    double number;

    if (!text)
        return true;
    if (!ry_read_number(text, &number) || number < low || number >= high)
        return ry_fail(error, "the option %s must be a number from %g to below %g, not \"%s\"", key,
                       low, high, text);
    *value = number;
    return true;
}
