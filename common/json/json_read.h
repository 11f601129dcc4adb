/* json_read.h: jansson values on their way in. */
#ifndef RY_JSON_JSON_READ_H
#define RY_JSON_JSON_READ_H

#include "common/base/error.h"
#include "common/base/text.h"

#include <jansson.h>

/* A new reference, or NULL with the place of the fault. A key that is given twice is one. */
json_t *ry_json_parse(struct ry_str text, struct ry_error *error);

/* Borrowed from `object`. Empty for anything but a string. */
const char *ry_text_at(const json_t *object, const char *key);

/* 0 for anything but a number. */
double ry_number_at(const json_t *object, const char *key);

/* 0 for anything but a whole number above 0. */
size_t ry_positive_at(const json_t *object, const char *key);

#endif
