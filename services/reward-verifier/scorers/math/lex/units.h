/* units.h: the units that are known by name, so that "cm" and "centimetres" are one. */
#ifndef RY_VERIFIER_MATH_LEX_UNITS_H
#define RY_VERIFIER_MATH_LEX_UNITS_H

#include "common/base/lexicon.h"

enum ry_unit_kind {
    RY_UNIT_MEASURE,
    RY_UNIT_TEMPERATURE,
    RY_UNIT_CURRENCY,
    RY_UNIT_HALF_OF_DAY, /* Its detail is the hours to add. */
    RY_UNIT_GENERIC,     /* "units": conflicts with nothing. */
    RY_UNIT_POWER,       /* "square": its detail is the exponent of the next unit. */
    RY_UNIT_POWER_AFTER, /* "squared": of the one before. */
    RY_UNIT_PER,
    RY_UNIT_PREFIX, /* Apart from its unit, as in \kilo\gram: its detail is its letter, if ASCII. */
};

/* The row's kind is an enum ry_unit_kind, and its canonical spelling the unit's name. Case matters
 * only where it tells units apart. NULL for any other word. */
const struct ry_lexicon_row *ry_unit_find(struct ry_str word);

#endif
