/* code.h: gRPC's status codes, which REST errors use too. */
#ifndef RY_BASE_CODE_H
#define RY_BASE_CODE_H

#include "common/base/error.h"
#include "common/base/text.h"

enum ry_code {
    RY_OK = 0,
    RY_INVALID_ARGUMENT = 3,
    RY_DEADLINE_EXCEEDED = 4,
    RY_ABSENT = 5, /* gRPC's NOT_FOUND. */
    RY_ALREADY_EXISTS = 6,
    RY_PERMISSION_DENIED = 7,
    RY_RESOURCE_EXHAUSTED = 8,
    RY_FAILED_PRECONDITION = 9,
    RY_OUT_OF_RANGE = 11,
    RY_UNIMPLEMENTED = 12,
    RY_INTERNAL = 13,
    RY_UNAVAILABLE = 14,
    RY_UNAUTHENTICATED = 16,
};

/* ry_refuse(error, code, format, ...) is ry_fail for a function that returns a code. */
#define ry_refuse(error, code, ...) (ry_fail(error, __VA_ARGS__), (enum ry_code)(code))

/* A number from the wire. One that is not listed above is RY_INTERNAL. */
enum ry_code ry_code_of(uint32_t number);

/* A name from the wire, likewise. */
enum ry_code ry_code_named(struct ry_str name);

unsigned ry_code_http_status(enum ry_code code);

/* The code for an HTTP error status, such as "invalid_argument" for 400. */
const char *ry_code_name_for_http(unsigned status);

#endif
