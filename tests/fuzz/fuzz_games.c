/* A FEN, then the texts of moves, with \1 between them. A text that is refused picks a legal move,
 * so that play goes on from whatever the reader lets in. */
#include "rollout-manager/selfplay/games/game.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PLIES = 32 };

static void check_position(const struct ry_game *game, const struct ry_position *position)
{
    size_t size = ry_game_input_size(game);
    float *planes = malloc(size * sizeof *planes);

    require(planes, "there is memory");
    game->encode(position, planes);
    for (size_t i = 0; i < size; i++)
        require(planes[i] >= 0 && planes[i] <= INT16_MAX, "the planes fit 16 bits");
    free(planes);
    game->key(position);
    for (unsigned count = 1; count <= RY_MOST_PHASES; count++)
        require(game->phase(position, RY_PHASES_BY_MATERIAL, count) < count &&
                    game->phase(position, RY_PHASES_BY_MOVE_COUNT, count) < count,
                "there is a network for the phase");
}

static void check_texts(const struct ry_game *game, const struct ry_position *position,
                        ry_move move)
{
    char text[RY_MOVE_TEXT_SIZE];
    struct ry_error error;
    ry_move found;

    game->write_move(position, move, text);
    require(ry_game_read_move(game, position, ry_str_of(text), &found, &error) && found == move,
            "a move's text names it alone");
    if (!game->write_san)
        return;
    game->write_san(position, move, text);
    require(ry_game_read_move(game, position, ry_str_of(text), &found, &error) && found == move,
            "a move's SAN names it alone");
}

static struct ry_str take_text(struct ry_str *rest)
{
    struct ry_str text = ry_str_slice(*rest, 0, ry_str_find(*rest, 0, "\1"));

    *rest = ry_str_from(*rest, text.size + 1);
    return text;
}

static void play_through(const struct ry_game *game, struct ry_str rest)
{
    struct ry_position positions[MOST_PLIES + 1];
    struct ry_str fen = take_text(&rest);
    struct ry_error error = {""};

    if (!fen.size) {
        game->start(positions);
    } else if (!game->read_fen || !game->read_fen(fen, positions, &error)) {
        require(!game->read_fen || *error.message, "a refusal has a message");
        return;
    }
    for (struct ry_position *now = positions; now < positions + MOST_PLIES; now++) {
        ry_move moves[RY_MOST_MOVES], move;
        struct ry_ending ending;
        unsigned count = game->moves(now, moves, &ending);
        struct ry_str text = take_text(&rest);
        bool is_legal = ry_game_read_move(game, now, text, &move, &error);

        check_position(game, now);
        require(count || !is_legal, "no move follows the end");
        if (!count || !text.size)
            return;
        if (!is_legal)
            move = moves[ry_hash_text(RY_HASH_SEED, text) % count];
        check_texts(game, now, move);
        game->play(now, move, now + 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; ry_game_at(i); i++)
        play_through(ry_game_at(i), (struct ry_str){(const char *)data, size});
    return 0;
}
