#include "rollout-manager/selfplay/store/pgn.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_LINE = 79, LONGEST_VALUE = 240 };

static bool is_printable(uint32_t code)
{
    return code >= ' ' && (code < 0x7F || code >= 0xA0) && code != RY_REPLACEMENT_CHARACTER;
}

/* A tag is one line, of at most 255 characters. */
static void write_tag(struct ry_buffer *out, const char *name, const char *value)
{
    struct ry_str text = ry_str_of(value);
    uint32_t code;

    ry_buffer_format(out, "[%s \"", name);
    for (size_t at = 0, start = out->size; at < text.size && out->size - start < LONGEST_VALUE;) {
        size_t size = ry_utf8_decode(text, at, &code);

        if (code == '"' || code == '\\')
            ry_buffer_append_char(out, '\\');
        ry_buffer_append(out, is_printable(code) ? ry_str_slice(text, at, at + size) : RY_STR("?"));
        at += size;
    }
    ry_buffer_append(out, RY_STR("\"]\n"));
}

static const char *result_of(const struct ry_played *game)
{
    static const char *const results[] = {"0-1", "1/2-1/2", "1-0"};

    return results[game->result + 1];
}

/* The seven that every game has, and then the rest by name. With no date, the same games give the
 * same bytes. */
static void write_tags(struct ry_buffer *out, const struct ry_package_plan *plan,
                       const struct ry_played *game)
{
    const char *players[] = {plan->player, plan->rival ? plan->rival : plan->player};

    write_tag(out, "Event", plan->rival ? "Rollyard arena" : "Rollyard self-play");
    write_tag(out, "Site", "?");
    write_tag(out, "Date", "????.??.??");
    ry_buffer_format(out, "[Round \"%" PRIu64 "\"]\n", game->number + 1);
    write_tag(out, "White", players[game->number % 2]);
    write_tag(out, "Black", players[1 - game->number % 2]);
    write_tag(out, "Result", result_of(game));
    write_tag(out, "EndReason", ry_end_reason_name(game->reason));
    ry_buffer_format(out, "[PlyCount \"%zu\"]\n", game->ply_count);
    write_tag(out, "Termination", game->reason == RY_END_PLY_LIMIT ? "adjudication" : "normal");
    if (plan->game->pgn_variant)
        write_tag(out, "Variant", plan->game->pgn_variant);
}

static void write_token(struct ry_buffer *out, size_t *column, const char *token)
{
    size_t size = strlen(token);

    if (*column) {
        bool fits = *column + 1 + size <= LONGEST_LINE;

        ry_buffer_append_char(out, fits ? ' ' : '\n');
        *column = fits ? *column + 1 : 0;
    }
    ry_buffer_append(out, (struct ry_str){token, size});
    *column += size;
}

void ry_pgn_write(struct ry_buffer *out, const struct ry_package_plan *plan,
                  const struct ry_played *game, const struct ry_position *positions)
{
    char token[2 * RY_MOVE_TEXT_SIZE];
    size_t column = 0;

    write_tags(out, plan, game);
    ry_buffer_append_char(out, '\n');
    for (size_t i = 0; i < game->ply_count; i++) {
        if (i % 2 == 0) {
            snprintf(token, sizeof token, "%zu.", i / 2 + 1);
            write_token(out, &column, token);
        }
        plan->game->write_san(&positions[i], game->plies[i].move, token);
        write_token(out, &column, token);
    }
    write_token(out, &column, result_of(game));
    ry_buffer_append(out, RY_STR("\n\n"));
}
