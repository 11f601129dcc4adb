#include "reward-verifier/scorers/code/script.h"

struct ry_str ry_script_program(struct ry_str source, struct ry_arena *arena)
{
    struct ry_buffer argument = {0};

    ry_buffer_append_char(&argument, 'S');
    ry_buffer_append(&argument, source);
    return ry_arena_take(arena, &argument);
}
