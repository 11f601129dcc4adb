#include "reward-verifier/options.h"

#include <locale.h>
#include <stdlib.h>

struct ry_str ry_option_key(const char *option)
{
    return (struct ry_str){option, strcspn(option, "=")};
}

static const char *find_value(const struct ry_options *options, const char *key)
{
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
    static const char *const spellings[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    const char *text = find_value(options, key);

    if (!text)
        return true;
    for (size_t i = 0; i < RY_COUNT(spellings); i++) {
        if (ry_str_equal_nocase(ry_str_of(text), ry_str_of(spellings[i]))) {
            *value = i % 2;
            return true;
        }
    }
    return ry_fail(error, "the option %s must be true or false, not \"%s\"", key, text);
}

bool ry_option_number(const struct ry_options *options, const char *key, double low, double high,
                      double *value, struct ry_error *error)
{
    const char *text = find_value(options, key);
    char *end;

    if (!text)
        return true;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* A host may have set another. */

    if (!plain)
        return ry_fail(error, "out of memory");
    double number = strtod_l(text, &end, plain);

    freelocale(plain);
    if (end == text || *end || !(number >= low && number < high))
        return ry_fail(error, "the option %s must be a number from %g to below %g, not \"%s\"", key,
                       low, high, text);
    *value = number;
    return true;
}
