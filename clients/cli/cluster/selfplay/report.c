#include "clients/cli/cluster/selfplay/report.h"

#include "clients/cli/cli.h"
#include "clients/cli/cluster/jobs/words.h"
#include "clients/cli/cluster/selfplay/job.h"
#include "clients/cli/cluster/table.h"
#include "rollout-manager/selfplay/games/game.h"

#include <unistd.h>

static const double LEAST_DISTINCT_SHARE = 0.75;

void ry_describe_selfplay(struct ry_buffer *out, const json_t *status)
{
    if (json_object_get(status, "games"))
        ry_buffer_format(out, "%.0f games", ry_number_at(status, "games"));
    if (ry_number_at(status, "samples") > 0)
        ry_buffer_format(out, "  %.0f samples", ry_number_at(status, "samples"));
    if (json_is_number(json_object_get(status, "positions_per_second")))
        ry_buffer_format(out, "  %.0f positions/s", ry_number_at(status, "positions_per_second"));
    ry_describe_outlook(out, status);
}

static void print_endings(FILE *out, const json_t *summary)
{
    const json_t *played_out = json_object_get(summary, "played_out");
    const char *before = "Ended by ";

    for (enum ry_end_reason reason = 0; reason < RY_END_REASON_COUNT; reason++) {
        const char *name = ry_end_reason_name(reason);
        double count = ry_number_at(json_object_get(summary, "endings"), name);

        if (count > 0) {
            fprintf(out, "%s%s %.0f", before, name, count);
            before = ", ";
        }
    }
    fputs(".\n", out);
    if (ry_number_at(played_out, "would_resign") > 0)
        fprintf(out,
                "Resigning would have been wrong in %.0f of %.0f games that were played out.\n",
                ry_number_at(played_out, "wrongly"), ry_number_at(played_out, "would_resign"));
}

void ry_print_selfplay_summary(FILE *out, const json_t *summary)
{
    const json_t *results = json_object_get(summary, "results");
    double games = ry_number_at(summary, "games");

    fprintf(out, "%.0f games", games);
    if (ry_number_at(summary, "samples") > 0)
        fprintf(out, ", %.0f samples", ry_number_at(summary, "samples"));
    fprintf(out, ", %.1f plies a game\n", ry_number_at(summary, "plies") / games);
    ry_print_share(out, "first wins", ry_number_at(results, "first_wins"), games);
    ry_print_share(out, "draws", ry_number_at(results, "draws"), games);
    ry_print_share(out, "second wins", ry_number_at(results, "second_wins"), games);
    print_endings(out, summary);
    fprintf(out, "%.0f positions/s in batches %.0f%% full; the cache answered %.0f of %.0f.\n",
            ry_number_at(summary, "positions_per_second"),
            100 * ry_number_at(summary, "batch_fill"), ry_number_at(summary, "cache_hits"),
            ry_number_at(summary, "cache_hits") + ry_number_at(summary, "positions"));
}

void ry_print_selfplay_warning(const char *text)
{
    fprintf(stderr, "%srollyard: warning: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
            ry_with_flags(text, ry_is_selfplay_option).message);
}

void ry_warn_of_repeats(const json_t *summary)
{
    double pairs = ry_number_at(summary, "games") / 2;
    double distinct = ry_number_at(summary, "distinct_pairs");
    struct ry_error warning;

    if (distinct >= LEAST_DISTINCT_SHARE * pairs)
        return;
    ry_fail(&warning,
            "the games repeat, so the interval rests on only %.0f of the %.0f pairs; raise "
            "`temperature`, `temperature_plies` or `opening_plies`",
            distinct, pairs);
    ry_print_selfplay_warning(warning.message);
}

void ry_print_match_result(const json_t *summary)
{
    double low = ry_number_at(summary, "elo_low"), high = ry_number_at(summary, "elo_high");

    printf("The model won %.0f, drew %.0f and lost %.0f: a score of %.1f%%.\n",
           ry_number_at(summary, "wins"), ry_number_at(summary, "draws"),
           ry_number_at(summary, "losses"), 100 * ry_number_at(summary, "score"));
    printf("Distinct pairs of games: %.0f of %.0f.\n", ry_number_at(summary, "distinct_pairs"),
           ry_number_at(summary, "games") / 2);
    printf("Elo %+.0f, with a 95%% interval from %+.0f to %+.0f: %s.\n",
           ry_number_at(summary, "elo"), low, high,
           low > 0    ? "the model is stronger"
           : high < 0 ? "the rival is stronger"
                      : "neither is shown to be stronger");
}
