/* The input as a stored game of self-play, under the rules of each game. */
#include "rollout-manager/selfplay/store/pgn.h"
#include "rollout-manager/selfplay/store/record.h"
#include "rollout-manager/selfplay/store/replay.h"
#include "tests/fuzz/fuzz.h"

static void replay(const char *name, const struct ry_played *game, const char *player)
{
    static struct ry_position positions[RY_MOST_PLIES + 1];
    struct ry_error error;
    struct ry_package_plan plan = {ry_game_find(name, &error), .player = player};
    struct ry_buffer pgn = {0};

    if (!ry_replay(plan.game, game, positions, &error))
        return;
    for (size_t i = 0; i < game->ply_count; i++)
        for (unsigned k = 0; k < game->plies[i].policy_size; k++)
            require(game->plies[i].policy[k].move < plan.game->policy_size, "a share has a label");
    if (!plan.game->write_san)
        return;
    ry_pgn_write(&pgn, &plan, game, positions);
    require(ry_str_count(ry_buffer_text(&pgn), "\n[") == (plan.game->pgn_variant ? 10 : 9),
            "a name makes no tag");
    ry_buffer_free(&pgn);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const games[] = {"connect4", "chess", "crazyhouse"};
    struct ry_str bytes = {(const char *)data, size};
    struct ry_game_record record = {0};
    struct ry_buffer again = {0};
    struct ry_error error = {""};
    char player[sizeof record.game.number + 1] = "";

    if (ry_game_record_read(&record, bytes, &error)) {
        ry_game_record_write(&again, &record.game);
        require(ry_str_equal(ry_buffer_text(&again), bytes), "it is written as it was read");
        memcpy(player, &record.game.number, sizeof record.game.number);
        for (size_t i = 0; i < RY_COUNT(games); i++)
            replay(games[i], &record.game, player);
    } else {
        require(*error.message, "a refusal has a message");
    }
    ry_buffer_free(&again);
    ry_game_record_free(&record);
    return 0;
}
