#include "common/base/code.h"

/* A code's first row gives its usual status. */
static const struct row {
    enum ry_code code;
    unsigned status;
    const char *name;
} rows[] = {
    {RY_INTERNAL, 500, "internal"},
    {RY_OK, 200, "ok"},
    {RY_INVALID_ARGUMENT, 400, "invalid_argument"},
    {RY_INVALID_ARGUMENT, 415, "invalid_argument"},
    {RY_DEADLINE_EXCEEDED, 504, "deadline_exceeded"},
    {RY_DEADLINE_EXCEEDED, 408, "deadline_exceeded"},
    {RY_ABSENT, 404, "not_found"},
    {RY_ABSENT, 410, "not_found"},
    {RY_ALREADY_EXISTS, 409, "already_exists"},
    {RY_PERMISSION_DENIED, 403, "permission_denied"},
    {RY_RESOURCE_EXHAUSTED, 429, "resource_exhausted"},
    {RY_FAILED_PRECONDITION, 422, "failed_precondition"},
    {RY_OUT_OF_RANGE, 413, "out_of_range"},
    {RY_UNIMPLEMENTED, 501, "unimplemented"},
    {RY_UNIMPLEMENTED, 405, "unimplemented"},
    {RY_UNAVAILABLE, 503, "unavailable"},
    {RY_UNAUTHENTICATED, 401, "unauthenticated"},
};

static const struct row *row_of(uint32_t number)
{
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        if (rows[i].code == number)
            return &rows[i];
    return &rows[0];
}

enum ry_code ry_code_of(uint32_t number)
{
    return row_of(number)->code;
}

enum ry_code ry_code_named(struct ry_str name)
{
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        if (ry_str_is(name, rows[i].name))
            return rows[i].code;
    return RY_INTERNAL;
}

unsigned ry_code_http_status(enum ry_code code)
{
    return row_of(code)->status;
}

const char *ry_code_name_for_http(unsigned status)
{
    for (size_t i = 0; i < RY_COUNT(rows); i++)
        if (rows[i].status == status)
            return rows[i].name;
    return rows[0].name;
}
