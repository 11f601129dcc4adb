#include "clients/cli/cluster/rollout/report.h"

#include "clients/cli/cluster/jobs/words.h"
#include "clients/cli/cluster/table.h"
#include "common/rows/row.h"

static const double NOTABLE_SHARE = 0.2;

static bool has_episodes(const json_t *settings)
{
    return json_is_true(json_object_get(settings, "agent")) || json_object_get(settings, "tools");
}

void ry_describe_rollout(struct ry_buffer *out, const json_t *status)
{
    const json_t *groups = json_object_get(status, "groups");
    const json_t *samples = json_object_get(status, "samples");

    if (groups)
        ry_buffer_format(out, "%.0f/%.0f groups", ry_number_at(groups, "kept"),
                         ry_number_at(groups, "wanted"));
    /* A group of episodes can take many minutes. */
    if (has_episodes(json_object_get(status, "settings")))
        ry_buffer_format(out, "  %.0f episodes", ry_number_at(samples, "done"));
    if (json_is_number(json_object_get(status, "tokens_per_second")))
        ry_buffer_format(out, "  %.0f tokens/s", ry_number_at(status, "tokens_per_second"));
    if (json_is_number(json_object_get(status, "mean_reward")))
        ry_buffer_format(out, "  reward %.3f", ry_number_at(status, "mean_reward"));
    if (ry_number_at(samples, "errors") > 0)
        ry_buffer_format(out, "  %.0f errors", ry_number_at(samples, "errors"));
    ry_describe_outlook(out, status);
}

static void print_text(FILE *out, const char *text)
{
    struct ry_buffer printable = {0};

    ry_buffer_append_printable(&printable, ry_str_of(text));
    fprintf(out, "%.*s", RY_STR_ARG(ry_buffer_text(&printable)));
    ry_buffer_free(&printable);
}

static void print_engines(FILE *out, const json_t *engines, double samples)
{
    for (size_t i = 0; i < json_array_size(engines); i++) {
        const json_t *engine = json_array_get(engines, i);

        fprintf(out, "  %-12s%9.0f  %5.1f%%  ", "engine", ry_number_at(engine, "samples"),
                samples > 0 ? 100 * ry_number_at(engine, "samples") / samples : 0);
        print_text(out, ry_text_at(engine, "url"));
        fputc(' ', out);
        print_text(out, ry_text_at(engine, "model"));
        fputc('\n', out);
    }
}

static void print_notes(FILE *out, const json_t *summary)
{
    const json_t *dropped = json_object_get(summary, "dropped_groups");
    const json_t *first_error = json_object_get(summary, "first_error");
    double samples = ry_number_at(summary, "samples");

    if (ry_number_at(dropped, "equal") + ry_number_at(dropped, "failed") +
            ry_number_at(dropped, "surplus") >
        0)
        fprintf(out,
                "Groups dropped: %.0f with equal scores, %.0f with only errors, %.0f as surplus.\n",
                ry_number_at(dropped, "equal"), ry_number_at(dropped, "failed"),
                ry_number_at(dropped, "surplus"));
    if (ry_number_at(summary, "stale_samples") > 0)
        fprintf(out, "%.0f samples grew stale, and were made again.\n",
                ry_number_at(summary, "stale_samples"));
    if (ry_number_at(summary, "lost_attempts") > 0)
        fprintf(
            out,
            "%.0f attempts were lost, and are in none of these figures. If the model's mistakes "
            "end the agent, have it catch them and exit with 0, so that they are scored.\n",
            ry_number_at(summary, "lost_attempts"));
    if (ry_number_at(summary, "truncated") > NOTABLE_SHARE * samples)
        fputs(json_object_get(summary, "turns")
                  ? "Many episodes ran into a limit: see --max-turns, --max-tokens, "
                    "--max-episode-tokens, and the engine's context.\n"
                  : "Many responses were cut short: see --max-tokens, and the engine's context.\n",
              out);
    else if (ry_number_at(json_object_get(summary, "statuses"), "no_answer") >
             NOTABLE_SHARE * samples)
        fputs("Many responses mark no answer: ask for \\boxed{} with --system, or try --scorer "
              "math-lenient.\n",
              out);
    if (!json_is_object(first_error))
        return;
    fputs("The first error, of ", out);
    print_text(out, ry_text_at(first_error, "id"));
    fputs(": ", out);
    print_text(out, ry_text_at(first_error, "reason"));
    fputc('\n', out);
}

void ry_print_rollout_summary(FILE *out, const json_t *summary)
{
    const json_t *tokens = json_object_get(summary, "tokens");
    const json_t *turns = json_object_get(summary, "turns");
    double samples = ry_number_at(summary, "samples");
    const char *k;
    json_t *rate;

    fprintf(out, "%.0f samples in %.0f groups\n", samples, ry_number_at(summary, "groups"));
    for (enum ry_status status = 0; status < RY_STATUS_COUNT; status++)
        ry_print_share(out, ry_status_name(status),
                       ry_number_at(json_object_get(summary, "statuses"), ry_status_name(status)),
                       samples);
    if (json_is_number(json_object_get(summary, "mean_reward")))
        fprintf(out, "  %-12s%9.4f\n", "mean reward", ry_number_at(summary, "mean_reward"));
    json_object_foreach (json_object_get(summary, "pass_at"), k, rate)
        fprintf(out, "  pass@%-7.7s%9.4f\n", k, json_number_value(rate));
    if (json_is_object(tokens))
        fprintf(out, "  %-12s%9.0f  mean %.1f, median %.0f, 90%% %.0f, longest %.0f\n", "tokens",
                ry_number_at(tokens, "total"), ry_number_at(tokens, "mean"),
                ry_number_at(tokens, "median"), ry_number_at(tokens, "p90"),
                ry_number_at(tokens, "max"));
    if (turns)
        fprintf(out, "  %-12s%9.0f  mean %.1f, most %.0f\n", "turns", ry_number_at(turns, "total"),
                ry_number_at(turns, "mean"), ry_number_at(turns, "max"));
    ry_print_share(out, "truncated", ry_number_at(summary, "truncated"), samples);
    print_engines(out, json_object_get(summary, "engines"), samples);
    print_notes(out, summary);
}
