#include "rollout-manager/selfplay/search/game_slot.h"

#include "rollout-manager/selfplay/search/move_choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* So that no game is empty. */
enum { FIRST_PLY_TO_RESIGN = 2 };

bool ry_game_slot_init(struct ry_game_slot *slot, const struct ry_play_rules *rules,
                       unsigned phases, unsigned rival_phases, struct ry_error *error)
{
    struct ry_tree tree = {.game = rules->game, .c_puct = (float)rules->c_puct};

    *slot = (struct ry_game_slot){
        .rules = rules, .phases = {phases, rival_phases}, .trees = {tree, tree}};
    slot->positions = ry_allocate((rules->most_plies + 1) * sizeof *slot->positions, error);
    slot->plies = ry_allocate(rules->most_plies * sizeof *slot->plies, error);
    return slot->positions && slot->plies && ry_move_search_init(&slot->move_search, rules, error);
}

static bool has_rival(const struct ry_game_slot *slot)
{
    return slot->phases[1] > 0;
}

static uint64_t jittered_simulations(struct ry_game_slot *slot)
{
    double shift = slot->rules->jitter * (2 * ry_rng_uniform(&slot->rng) - 1);

    return (uint64_t)fmax(1, round((double)slot->rules->simulations * (1 + shift)));
}

static void begin_turn(struct ry_game_slot *slot)
{
    const struct ry_play_rules *rules = slot->rules;
    uint64_t number = slot->game.number;
    size_t ply = slot->game.ply_count;
    struct ry_search_task task = {.position = &slot->positions[ply], .game_number = number};
    uint64_t player = number + ply;

    if (ply < slot->opening_plies) {
        slot->turn = RY_TURN_OPENING;
        /* Both games of a pair ask the same network, and the pairs take turns. */
        player = number / 2;
    } else if (ry_rng_uniform(&slot->rng) < rules->quick_share) {
        slot->turn = RY_TURN_QUICK;
        task.simulations = ry_max(1, rules->quick_simulations);
    } else {
        slot->turn = RY_TURN_FULL;
        task.simulations = jittered_simulations(slot);
        task.noise = &slot->rng;
    }
    task.player = has_rival(slot) ? player % 2 : 0;
    task.phases = slot->phases[task.player];
    task.tree = &slot->trees[task.player];
    ry_move_search_begin(&slot->move_search, &task);
}

void ry_game_slot_start(struct ry_game_slot *slot, uint64_t number)
{
    const struct ry_play_rules *rules = slot->rules;

    slot->rng = ry_rng_seed(rules->seed, number, RY_RNG_FOR_GAME);
    slot->opening_rng =
        ry_rng_seed(rules->seed, has_rival(slot) ? number / 2 : number, RY_RNG_FOR_OPENING);
    double plies = -rules->mean_opening_plies * log(ry_rng_uniform(&slot->opening_rng));
    uint64_t most_plies = ry_min(rules->most_opening_plies, rules->most_plies - 1);

    slot->opening_plies = (uint64_t)fmin(round(plies), (double)most_plies);
    slot->may_resign = ry_rng_uniform(&slot->rng) >= rules->no_resign_share;
    slot->game = (struct ry_played){.number = number, .plies = slot->plies};
    ry_arena_reset(&slot->policies);
    ry_eval_cache_clear(&slot->move_search.memory);
    ry_tree_clear(&slot->trees[0]);
    ry_tree_clear(&slot->trees[1]);
    rules->game->start(&slot->positions[0]);
    begin_turn(slot);
}

/* `ending` is for the player whose turn it is. */
static enum ry_game_slot_step finish(struct ry_game_slot *slot, struct ry_ending ending)
{
    struct ry_played *game = &slot->game;

    game->result = game->ply_count % 2 ? -ending.value : ending.value;
    game->reason = ending.reason;
    game->would_resign_wrongly =
        game->would_resign && game->result != (slot->first_to_give_up ? 1 : -1);
    return RY_SLOT_GAME_OVER;
}

/* Writes the next position, and says whether the game would end there. */
static bool try_move(struct ry_game_slot *slot, ry_move move, struct ry_ending *ending)
{
    const struct ry_game *game = slot->rules->game;
    struct ry_position *position = &slot->positions[slot->game.ply_count];
    ry_move moves[RY_MOST_MOVES];

    game->play(position, move, position + 1);
    if (game->moves(position + 1, moves, ending) == 0)
        return true;
    *ending = (struct ry_ending){0, RY_END_PLY_LIMIT};
    return slot->game.ply_count + 1 == slot->rules->most_plies;
}

static enum ry_game_slot_step play(struct ry_game_slot *slot, struct ry_ply ply)
{
    const struct ry_play_rules *rules = slot->rules;
    uint64_t kept_visits = rules->discards_tree ? 0 : RY_KEPT_SEARCHES * rules->simulations;
    struct ry_ending ending;
    bool is_over = try_move(slot, ply.move, &ending);

    slot->plies[slot->game.ply_count++] = ply;
    slot->moves++;
    if (is_over)
        return finish(slot, ending);
    for (unsigned player = 0; player < 2; player++) {
        if (!ry_tree_advance(&slot->trees[player], ply.move, &slot->positions[slot->game.ply_count],
                             kept_visits))
            return RY_SLOT_NO_MEMORY;
    }
    begin_turn(slot);
    return RY_SLOT_GOES_ON;
}

static enum ry_game_slot_step play_opening_move(struct ry_game_slot *slot,
                                                const struct ry_tree_node *root)
{
    ry_move move = root->moves[ry_rng_pick(&slot->opening_rng, root->priors, root->move_count)];
    struct ry_ending ending;

    if (!try_move(slot, move, &ending))
        return play(slot, (struct ry_ply){.move = move, .best_q = ry_tree_value(root)});
    /* A game that chance alone decides would teach nothing, so the search takes over. */
    slot->opening_plies = 0;
    begin_turn(slot);
    return RY_SLOT_GOES_ON;
}

static bool resigns(struct ry_game_slot *slot, float best_q)
{
    struct ry_played *game = &slot->game;

    if (best_q >= slot->rules->resign_below || game->ply_count < FIRST_PLY_TO_RESIGN)
        return false;
    if (!slot->may_resign && !game->would_resign) {
        game->would_resign = true;
        slot->first_to_give_up = game->ply_count % 2;
    }
    return slot->may_resign;
}

static bool keep_target(struct ry_game_slot *slot, const struct ry_root_policy *policy,
                        struct ry_ply *ply)
{
    struct ry_move_share shares[RY_MOST_MOVES];
    unsigned count = ry_root_policy_target(policy, slot->rules->policy_clip, shares);
    struct ry_move_share *kept = ry_arena_alloc(&slot->policies, count * sizeof *shares);

    if (!kept)
        return false;
    ply->policy = memcpy(kept, shares, count * sizeof *shares);
    ply->policy_size = count;
    return true;
}

static enum ry_game_slot_step play_searched_move(struct ry_game_slot *slot,
                                                 const struct ry_tree_node *root)
{
    struct ry_root_policy policy;

    ry_root_policy_read(&policy, root, slot->rules);
    if (resigns(slot, policy.best_q))
        return finish(slot, (struct ry_ending){-1, RY_END_RESIGNATION});
    struct ry_ply ply = {
        .move = ry_root_policy_draw(&policy, slot->rules, root->position.ply, &slot->rng),
        .best_q = policy.best_q};

    if (slot->turn == RY_TURN_FULL && !keep_target(slot, &policy, &ply))
        return RY_SLOT_NO_MEMORY;
    return play(slot, ply);
}

enum ry_game_slot_step ry_game_slot_step(struct ry_game_slot *slot)
{
    enum ry_search_step thinking = ry_move_search_step(&slot->move_search);
    const struct ry_tree_node *root = slot->move_search.task.tree->root;

    if (thinking != RY_SEARCH_DONE)
        return thinking == RY_SEARCH_GOES_ON ? RY_SLOT_GOES_ON : RY_SLOT_NO_MEMORY;
    return slot->turn == RY_TURN_OPENING ? play_opening_move(slot, root)
                                         : play_searched_move(slot, root);
}

void ry_game_slot_free(struct ry_game_slot *slot)
{
    ry_tree_free(&slot->trees[0]);
    ry_tree_free(&slot->trees[1]);
    ry_move_search_free(&slot->move_search);
    ry_arena_free(&slot->policies);
    free(slot->positions);
    free(slot->plies);
}
