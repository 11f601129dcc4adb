#include "rollout-manager/selfplay/store/record.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they are held");

enum { VERSION = 1, WOULD_RESIGN = 1, WOULD_RESIGN_WRONGLY = 2, SHARE_SIZE = 6 };

static const float ROUNDING = 1e-3F;

#define PUT(out, type, value)                                                                      \
    ry_buffer_append(out, (struct ry_str){(const char *)&(type){(type)(value)}, sizeof(type)})

static void write_ply(struct ry_buffer *out, const struct ry_ply *ply)
{
    unsigned shares = 0;

    for (unsigned i = 0; i < ply->policy_size; i++)
        shares += ply->policy[i].share != 0;
    PUT(out, uint16_t, ply->move);
    PUT(out, uint16_t, shares);
    if (shares)
        PUT(out, float, ply->best_q);
    for (unsigned i = 0; i < ply->policy_size; i++) {
        if (ply->policy[i].share == 0)
            continue;
        PUT(out, uint16_t, ply->policy[i].move);
        PUT(out, float, ply->policy[i].share);
    }
}

void ry_game_record_write(struct ry_buffer *out, const struct ry_played *game)
{
    PUT(out, uint8_t, VERSION);
    PUT(out, uint64_t, game->number);
    PUT(out, int8_t, game->result);
    PUT(out, uint8_t, game->reason);
    PUT(out, uint8_t,
        game->would_resign * WOULD_RESIGN + game->would_resign_wrongly * WOULD_RESIGN_WRONGLY);
    PUT(out, uint16_t, game->ply_count);
    for (size_t i = 0; i < game->ply_count; i++)
        write_ply(out, &game->plies[i]);
}

static bool take(struct ry_str *rest, void *value, size_t size, struct ry_error *error)
{
    if (rest->size < size)
        return ry_fail(error, "it is cut short");
    memcpy(value, rest->data, size);
    *rest = ry_str_from(*rest, size);
    return true;
}

#define TAKE(rest, value, error) take(rest, &(value), sizeof(value), error)

static bool read_head(struct ry_str *rest, struct ry_played *game, struct ry_error *error)
{
    uint8_t version = 0;
    int8_t result = 0;
    uint8_t reason = 0;
    uint8_t flags = 0;
    uint16_t plies = 0;

    if (!TAKE(rest, version, error))
        return false;
    if (version != VERSION)
        return ry_fail(error, "it has format version %u, from a newer Rollyard", version);
    if (!TAKE(rest, game->number, error) || !TAKE(rest, result, error) ||
        !TAKE(rest, reason, error) || !TAKE(rest, flags, error) || !TAKE(rest, plies, error))
        return false;
    if (result < -1 || result > 1 || reason >= RY_END_REASON_COUNT ||
        flags > WOULD_RESIGN + WOULD_RESIGN_WRONGLY || plies > RY_MOST_PLIES)
        return ry_fail(error, "its result or its length is out of range");
    game->result = (int)result;
    game->reason = (enum ry_end_reason)reason;
    game->would_resign = flags & WOULD_RESIGN;
    game->would_resign_wrongly = flags & WOULD_RESIGN_WRONGLY;
    game->ply_count = plies;
    return true;
}

/* `shares` has room for as many as `rest` could hold. */
static bool read_ply(struct ry_str *rest, struct ry_ply *ply, struct ry_move_share *shares,
                     struct ry_error *error)
{
    uint16_t count = 0;
    float sum = 0;

    *ply = (struct ry_ply){0};
    if (!TAKE(rest, ply->move, error) || !TAKE(rest, count, error))
        return false;
    if (!count)
        return true;
    if (!TAKE(rest, ply->best_q, error))
        return false;
    if (!(fabsf(ply->best_q) <= 1 + ROUNDING))
        return ry_fail(error, "a Q value is out of range");
    for (unsigned i = 0; i < count; i++) {
        struct ry_move_share share = {0};

        if (!TAKE(rest, share.move, error) || !TAKE(rest, share.share, error))
            return false;
        sum += share.share > 0 ? share.share : NAN;
        shares[i] = share;
    }
    ply->policy = shares;
    ply->policy_size = count;
    return fabsf(sum - 1) <= ROUNDING || ry_fail(error, "a policy is not a distribution");
}

bool ry_game_record_read(struct ry_game_record *record, struct ry_str bytes, struct ry_error *error)
{
    struct ry_played *game = &record->game;

    if (!read_head(&bytes, game, error))
        return false;
    struct ry_ply *plies =
        (void *)ry_buffer_reserve(&record->plies, (game->ply_count + 1) * sizeof *plies);
    struct ry_move_share *shares =
        (void *)ry_buffer_reserve(&record->shares, (bytes.size / SHARE_SIZE + 1) * sizeof *shares);

    if (!plies || !shares)
        return ry_fail(error, "out of memory");
    game->plies = plies;
    for (size_t i = 0; i < game->ply_count; i++) {
        if (!read_ply(&bytes, &plies[i], shares, error))
            return false;
        shares += plies[i].policy_size;
    }
    return !bytes.size || ry_fail(error, "it goes on after its last move");
}

void ry_game_record_free(struct ry_game_record *record)
{
    ry_buffer_free(&record->plies);
    ry_buffer_free(&record->shares);
}
