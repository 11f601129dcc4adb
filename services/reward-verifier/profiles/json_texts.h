/* json_texts.h: the JSON inside a gold or `extra_info`, as texts. */
#ifndef RY_PROFILES_JSON_TEXTS_H
#define RY_PROFILES_JSON_TEXTS_H

#include "common/rows/json_scan.h"

struct ry_texts {
    struct ry_str *items;
    size_t count;
};

/* Null unless `text` starts with a valid object. */
struct ry_json_value ry_json_object_in(struct ry_str text);

/* A string's content, and anything else as it was written; null is Python's "None". */
struct ry_str ry_json_as_text(struct ry_json_value value, struct ry_arena *arena);

/* A list's items, an object's values, nothing for null, or else the one value. */
struct ry_texts ry_json_as_texts(struct ry_json_value value, struct ry_arena *arena);

#endif
