/* name.h: what an id, or a node's name, may be. */
#ifndef RY_SERVICE_NAME_H
#define RY_SERVICE_NAME_H

#include "common/base/text.h"

enum { RY_LONGEST_NAME = 128 };

/* Safe in URLs and commands. */
static inline bool ry_is_name_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "._:@-");
}

static inline bool ry_is_plain_name(const char *text)
{
    struct ry_str name = ry_str_of(text);

    return name.size > 0 && name.size <= RY_LONGEST_NAME &&
           ry_str_skip(name, 0, ry_is_name_character) == name.size;
}

#endif
