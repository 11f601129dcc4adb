/* bare_arguments.h: the arguments of one call in a format that writes values as bare text, so that
 * only the tool's schema tells 1 from "1". Private to this folder. */
#ifndef RY_MANAGER_CHAT_BARE_ARGUMENTS_H
#define RY_MANAGER_CHAT_BARE_ARGUMENTS_H

#include "rollout-manager/chat/call_reader.h"

/* It owns `json` until the finish, which is due after a failure too. */
struct ry_bare_arguments {
    struct ry_str name;
    struct ry_property *properties;
    size_t property_count;
    struct ry_buffer json;
    size_t count;
};

struct ry_bare_arguments ry_bare_arguments(struct ry_call_reader *reader, struct ry_str name);
bool ry_bare_argument_add(struct ry_bare_arguments *arguments, struct ry_str key,
                          struct ry_str value);

/* Frees them, and adds the call if it `is_whole`. */
bool ry_bare_arguments_finish(struct ry_call_reader *reader, struct ry_bare_arguments *arguments,
                              bool is_whole);

#endif
