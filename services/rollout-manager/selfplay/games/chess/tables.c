#include "rollout-manager/selfplay/games/chess/tables.h"

#include <pthread.h>
#include <stdlib.h>

struct ry_chess_tables ry_chess_tables;

static void relate(unsigned from, unsigned to)
{
    struct ry_chess_tables *tables = &ry_chess_tables;
    int files = (int)(to % 8) - (int)(from % 8);
    int ranks = (int)(to / 8) - (int)(from / 8);

    tables->lines[from][RANK] |= ranks == 0 ? bit(to) : 0;
    tables->lines[from][FILE_LINE] |= files == 0 ? bit(to) : 0;
    tables->lines[from][DIAGONAL] |= files == ranks ? bit(to) : 0;
    tables->lines[from][ANTIDIAGONAL] |= files == -ranks ? bit(to) : 0;
    tables->knight[from] |= abs(files * ranks) == 2 ? bit(to) : 0;
    tables->king[from] |= abs(files) <= 1 && abs(ranks) <= 1 ? bit(to) : 0;
}

static uint8_t rank_attacks(unsigned file, uint64_t occupied)
{
    uint64_t reached = 0;

    for (unsigned to = A1; to <= H1; to++)
        if (to != file && !(squares_between(file, to) & occupied))
            reached |= bit(to);
    return (uint8_t)reached;
}

static ry_move add_label(ry_move *count, unsigned from, unsigned to, unsigned piece)
{
    ry_chess_tables.labels[*count] =
        (struct ry_chess_label){(uint8_t)from, (uint8_t)to, (uint8_t)piece};
    return (*count)++;
}

static void add_promotions(ry_move *count, unsigned from_rank, unsigned to_rank)
{
    for (unsigned from = 0; from < 8; from++) {
        for (unsigned to = from ? from - 1 : 0; to <= from + 1 && to < 8; to++) {
            ry_chess_tables.promotions[from][to] = *count;
            for (unsigned piece = KNIGHT; piece <= QUEEN; piece++)
                add_label(count, 8 * from_rank + from, 8 * to_rank + to, piece);
        }
    }
}

/* Stored games and trained networks depend on this order, which docs/games.md gives. */
static void number_labels(void)
{
    struct ry_chess_tables *tables = &ry_chess_tables;
    ry_move count = 0;

    for (unsigned from = 0; from < SQUARES; from++)
        for (unsigned to = 0; to < SQUARES; to++)
            if (line_through(from, to) || tables->knight[from] & bit(to))
                tables->moves[from][to] = add_label(&count, from, to, PAWN);

    /* The mover never promotes on the first rank. Those labels keep the policy's usual size. */
    add_promotions(&count, 1, 0);
    add_promotions(&count, 6, 7);

    for (unsigned piece = PAWN; piece < KING; piece++) {
        unsigned margin = piece == PAWN ? 8 : 0;

        tables->drops[piece] = (ry_move)(count - margin);
        for (unsigned square = margin; square < SQUARES - margin; square++)
            add_label(&count, square, square, piece);
    }
}

static void fill_tables(void)
{
    for (unsigned from = 0; from < SQUARES; from++)
        for (unsigned to = 0; to < SQUARES; to++)
            if (from != to)
                relate(from, to);
    for (unsigned file = 0; file < 8; file++)
        for (unsigned inner = 0; inner < 64; inner++)
            ry_chess_tables.rank_attacks[file][inner] = rank_attacks(file, inner << 1);
    number_labels();
}

void ry_chess_prepare_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fill_tables);
}
