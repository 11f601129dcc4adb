/* record.h: a finished game as bytes. Numbers are little-endian, and nothing is padded.
 *
 *   game:   u8 version, u64 number, i8 result, u8 reason, u8 flags, u16 plies, and each ply
 *   ply:    u16 move, u16 shares; then, unless there are none, f32 best_q and each share
 *   share:  u16 move, f32 share
 *
 * Its checksum is in the job's index. */
#ifndef RY_MANAGER_SELFPLAY_RECORD_H
#define RY_MANAGER_SELFPLAY_RECORD_H

#include "common/base/buffer.h"
#include "rollout-manager/selfplay/search/played.h"

enum { RY_LARGEST_RECORD = 14 + RY_MOST_PLIES * (8 + 6 * RY_MOST_MOVES) };

/* Zero is ready to read into, as often as needed. It owns the game's memory. */
struct ry_game_record {
    struct ry_played game;
    struct ry_buffer plies;
    struct ry_buffer shares;
};

/* Appends. Shares of 0 are left out. */
void ry_game_record_write(struct ry_buffer *out, const struct ry_played *game);

/* Checks all that can be checked without the game's rules. */
bool ry_game_record_read(struct ry_game_record *record, struct ry_str bytes,
                         struct ry_error *error);

void ry_game_record_free(struct ry_game_record *record);

#endif
