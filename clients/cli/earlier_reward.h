/* earlier_reward.h: a reward that some other program gave, as a result to compare with. */
#ifndef RY_CLI_EARLIER_REWARD_H
#define RY_CLI_EARLIER_REWARD_H

#include "common/base/arena.h"
#include "common/rows/row.h"

/* Equal, but for what storing one of them as a float32 does. */
bool ry_rewards_agree(double a, double b);

/* `json` is a number or a boolean, or one of those in a string; anything else gives an error. The
 * status is correct from 1 up, incorrect from 0 down, and partial between. Borrows from `arena`. */
struct ry_result ry_earlier_reward_read(struct ry_str json, struct ry_arena *arena);

#endif
