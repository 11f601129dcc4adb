#include "rollout-manager/selfplay/search/board.h"

#include "rollout-manager/selfplay/search/move_choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* So that no game is empty. */
enum { FIRST_PLY_TO_RESIGN = 2 };

bool ry_board_init(struct ry_game_board *board, const struct ry_play_rules *rules, unsigned phases,
                   unsigned rival_phases, struct ry_error *error)
{
    struct ry_tree tree = {.game = rules->game, .c_puct = (float)rules->c_puct};

    *board = (struct ry_game_board){
        .rules = rules, .phases = {phases, rival_phases}, .trees = {tree, tree}};
    board->positions = ry_allocate((rules->most_plies + 1) * sizeof *board->positions, error);
    board->plies = ry_allocate(rules->most_plies * sizeof *board->plies, error);
    return board->positions && board->plies && ry_thinker_init(&board->thinker, rules, error);
}

static bool has_rival(const struct ry_game_board *board)
{
    return board->phases[1] > 0;
}

static uint64_t jittered_simulations(struct ry_game_board *board)
{
    double shift = board->rules->jitter * (2 * ry_dice_uniform(&board->dice) - 1);

    return (uint64_t)fmax(1, round((double)board->rules->simulations * (1 + shift)));
}

static void begin_turn(struct ry_game_board *board)
{
    const struct ry_play_rules *rules = board->rules;
    uint64_t number = board->game.number;
    size_t ply = board->game.ply_count;
    struct ry_thought thought = {.position = &board->positions[ply], .game_number = number};
    uint64_t player = number + ply;

    if (ply < board->opening_plies) {
        board->turn = RY_TURN_OPENING;
        /* Both games of a pair ask the same network, and the pairs take turns. */
        player = number / 2;
    } else if (ry_dice_uniform(&board->dice) < rules->quick_share) {
        board->turn = RY_TURN_QUICK;
        thought.simulations = ry_max(1, rules->quick_simulations);
    } else {
        board->turn = RY_TURN_FULL;
        thought.simulations = jittered_simulations(board);
        thought.noise = &board->dice;
    }
    thought.player = has_rival(board) ? player % 2 : 0;
    thought.phases = board->phases[thought.player];
    thought.tree = &board->trees[thought.player];
    ry_thinker_begin(&board->thinker, &thought);
}

void ry_board_start(struct ry_game_board *board, uint64_t number)
{
    const struct ry_play_rules *rules = board->rules;

    board->dice = ry_dice_seed(rules->seed, number, RY_DICE_FOR_GAME);
    board->opening_dice =
        ry_dice_seed(rules->seed, has_rival(board) ? number / 2 : number, RY_DICE_FOR_OPENING);
    double plies = -rules->mean_opening_plies * log(ry_dice_uniform(&board->opening_dice));
    uint64_t most_plies = ry_min(rules->most_opening_plies, rules->most_plies - 1);

    board->opening_plies = (uint64_t)fmin(round(plies), (double)most_plies);
    board->may_resign = ry_dice_uniform(&board->dice) >= rules->no_resign_share;
    board->game = (struct ry_played){.number = number, .plies = board->plies};
    ry_arena_reset(&board->policies);
    ry_answers_clear(&board->thinker.memory);
    ry_tree_clear(&board->trees[0]);
    ry_tree_clear(&board->trees[1]);
    rules->game->start(&board->positions[0]);
    begin_turn(board);
}

/* `ending` is for the player whose turn it is. */
static enum ry_board_step finish(struct ry_game_board *board, struct ry_ending ending)
{
    struct ry_played *game = &board->game;

    game->result = game->ply_count % 2 ? -ending.value : ending.value;
    game->reason = ending.reason;
    game->would_resign_wrongly =
        game->would_resign && game->result != (board->first_to_give_up ? 1 : -1);
    return RY_BOARD_GAME_OVER;
}

/* Writes the next position, and says whether the game would end there. */
static bool try_move(struct ry_game_board *board, ry_move move, struct ry_ending *ending)
{
    const struct ry_game *game = board->rules->game;
    struct ry_position *position = &board->positions[board->game.ply_count];
    ry_move moves[RY_MOST_MOVES];

    game->play(position, move, position + 1);
    if (game->moves(position + 1, moves, ending) == 0)
        return true;
    *ending = (struct ry_ending){0, RY_END_PLY_LIMIT};
    return board->game.ply_count + 1 == board->rules->most_plies;
}

static enum ry_board_step play(struct ry_game_board *board, struct ry_ply ply)
{
    const struct ry_play_rules *rules = board->rules;
    uint64_t kept_visits = rules->reuses_tree ? RY_KEPT_SEARCHES * rules->simulations : 0;
    struct ry_ending ending;
    bool is_over = try_move(board, ply.move, &ending);

    board->plies[board->game.ply_count++] = ply;
    board->moves++;
    if (is_over)
        return finish(board, ending);
    for (unsigned player = 0; player < 2; player++) {
        if (!ry_tree_advance(&board->trees[player], ply.move,
                             &board->positions[board->game.ply_count], kept_visits))
            return RY_BOARD_NO_MEMORY;
    }
    begin_turn(board);
    return RY_BOARD_GOES_ON;
}

static enum ry_board_step play_opening_move(struct ry_game_board *board,
                                            const struct ry_tree_node *root)
{
    ry_move move = root->moves[ry_dice_pick(&board->opening_dice, root->priors, root->move_count)];
    struct ry_ending ending;

    if (!try_move(board, move, &ending))
        return play(board, (struct ry_ply){.move = move, .best_q = ry_tree_value(root)});
    /* A game that chance alone decides would teach nothing, so the search takes over. */
    board->opening_plies = 0;
    begin_turn(board);
    return RY_BOARD_GOES_ON;
}

static bool resigns(struct ry_game_board *board, float best_q)
{
    struct ry_played *game = &board->game;

    if (best_q >= board->rules->resign_below || game->ply_count < FIRST_PLY_TO_RESIGN)
        return false;
    if (!board->may_resign && !game->would_resign) {
        game->would_resign = true;
        board->first_to_give_up = game->ply_count % 2;
    }
    return board->may_resign;
}

static bool keep_target(struct ry_game_board *board, const struct ry_root_policy *policy,
                        struct ry_ply *ply)
{
    struct ry_move_share shares[RY_MOST_MOVES];
    unsigned count = ry_root_policy_target(policy, board->rules->policy_clip, shares);
    struct ry_move_share *kept = ry_arena_alloc(&board->policies, count * sizeof *shares);

    if (!kept)
        return false;
    ply->policy = memcpy(kept, shares, count * sizeof *shares);
    ply->policy_size = count;
    return true;
}

static enum ry_board_step play_searched_move(struct ry_game_board *board,
                                             const struct ry_tree_node *root)
{
    struct ry_root_policy policy;

    ry_root_policy_read(&policy, root, board->rules);
    if (resigns(board, policy.best_q))
        return finish(board, (struct ry_ending){-1, RY_END_RESIGNATION});
    struct ry_ply ply = {
        .move = ry_root_policy_draw(&policy, board->rules, root->position.ply, &board->dice),
        .best_q = policy.best_q};

    if (board->turn == RY_TURN_FULL && !keep_target(board, &policy, &ply))
        return RY_BOARD_NO_MEMORY;
    return play(board, ply);
}

enum ry_board_step ry_board_step(struct ry_game_board *board)
{
    enum ry_thinking thinking = ry_thinker_think(&board->thinker);
    const struct ry_tree_node *root = board->thinker.thought.tree->root;

    if (thinking != RY_THINKING_DONE)
        return thinking == RY_THINKING_GOES_ON ? RY_BOARD_GOES_ON : RY_BOARD_NO_MEMORY;
    return board->turn == RY_TURN_OPENING ? play_opening_move(board, root)
                                          : play_searched_move(board, root);
}

void ry_board_free(struct ry_game_board *board)
{
    ry_tree_free(&board->trees[0]);
    ry_tree_free(&board->trees[1]);
    ry_thinker_free(&board->thinker);
    ry_arena_free(&board->policies);
    free(board->positions);
    free(board->plies);
}
