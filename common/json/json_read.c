#include "common/json/json_read.h"

json_t *ry_json_parse(struct ry_str text, struct ry_error *error)
{
    json_error_t fault;
    json_t *value = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &fault);

    if (!value)
        ry_fail(error, "invalid JSON at line %d, column %d: %s", fault.line, fault.column,
                fault.text);
    return value;
}

const char *ry_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

double ry_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

size_t ry_positive_at(const json_t *object, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(object, key));

    return number > 0 ? (size_t)number : 0;
}
