/* boards.h: what each game keeps in a position. Only the games read it. */
#ifndef RY_MANAGER_SELFPLAY_BOARDS_H
#define RY_MANAGER_SELFPLAY_BOARDS_H

#include <stdint.h>

/* A cell is bit 8 * row + column, from the bottom. The eighth column stays empty, so that no line
 * wraps around. */
struct ry_connect_four_board {
    uint64_t mover;
    uint64_t opponent;
};

union ry_board {
    struct ry_connect_four_board connect_four;
};

#endif
