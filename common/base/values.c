#include "common/base/values.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct unit {
    const char *name;
    double worth;
};

bool ry_read_switch(const char *text, bool *value)
{
    static const char *const spellings[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};

    for (size_t i = 0; i < RY_COUNT(spellings); i++) {
        if (ry_str_equal_nocase(ry_str_of(text), ry_str_of(spellings[i]))) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

static bool read_measure(const char *text, const struct unit *units, size_t count, double *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* A host may have set another. */
    char *end;

    if (!plain)
        return false;
    double number = strtod_l(text, &end, plain);

    freelocale(plain);
    for (size_t i = 0; end != text && i < count; i++) {
        if (ry_str_equal_nocase(ry_str_trim(ry_str_of(end)), ry_str_of(units[i].name)) &&
            isfinite(number * units[i].worth)) {
            *value = number * units[i].worth;
            return true;
        }
    }
    return false;
}

bool ry_read_number(const char *text, double *value)
{
    return read_measure(text, &(struct unit){"", 1}, 1, value);
}

bool ry_str_read_number(struct ry_str text, double *value)
{
    char copy[RY_LONGEST_NUMBER + 1];

    if (!text.size || text.size > RY_LONGEST_NUMBER || memchr(text.data, '\0', text.size))
        return false;
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return ry_read_number(copy, value);
}

bool ry_read_whole(const char *text, unsigned least, unsigned most, unsigned *value)
{
    double number;

    if (!ry_read_number(text, &number) || number < least || number > most ||
        number != floor(number))
        return false;
    *value = (unsigned)number;
    return true;
}

bool ry_read_size(const char *text, double *value)
{
    static const struct unit units[] = {
        {"", 1},        {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
        {"TB", 1e12},   {"K", 0x1p10},   {"Ki", 0x1p10},  {"KiB", 0x1p10}, {"M", 0x1p20},
        {"Mi", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"Gi", 0x1p30},  {"GiB", 0x1p30},
        {"T", 0x1p40},  {"Ti", 0x1p40},  {"TiB", 0x1p40},
    };

    return read_measure(text, units, RY_COUNT(units), value);
}

bool ry_read_duration(const char *text, double *value)
{
    static const struct unit units[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                        {"m", 60}, {"h", 3600},  {"d", 86400}};

    return read_measure(text, units, RY_COUNT(units), value);
}

struct ry_words ry_size_words(double bytes)
{
    static const char *const names[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct ry_words words;
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < RY_COUNT(names); unit++)
        bytes /= 1024;
    snprintf(words.text, sizeof words.text, "%.*g %s", bytes < 100 ? 3 : 4, bytes, names[unit]);
    return words;
}
