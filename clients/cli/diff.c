/* rollyard diff: what another scorer would change in a file's rewards. */
#include "clients/cli/cli.h"
#include "clients/cli/diff_report.h"
#include "clients/cli/earlier_reward.h"
#include "clients/cli/facility_flags.h"
#include "clients/cli/unused_options.h"
#include "common/json/json_write.h"
#include "common/os/output.h"

#include <unistd.h>

enum { DEFAULT_EXAMPLES = 3, MAX_EXAMPLES = 1000, WRITE_SIZE = 64 * 1024 };

struct request {
    struct ry_row_file file;
    const char *output; /* NULL for none. */
    const char *new_scorer;
    const char *old_scorer; /* NULL to compare with a column. */
    struct ry_argument_list new_options;
    struct ry_argument_list old_options;
    struct ry_facility_flags facility_flags;
    unsigned examples;
};

struct diff {
    struct ry_verifier *old; /* NULL to compare with a column. */
    struct ry_verifier *new;
    struct ry_verifier *math;
    struct ry_reader *reader;
    struct ry_diff_report report;
    struct ry_output *output; /* NULL for none. */
    struct ry_buffer unwritten;
};

static void print_help(void)
{
    fputs(
        "Usage: rollyard diff FILE... --against OLD [FLAG]...\n"
        "       rollyard diff FILE... --against-column NAME [FLAG]...\n\n"
        "Shows what switching to a new scorer would change. FILE is as for `rollyard score`. Each\n"
        "row's new reward is compared with an old scorer's, or with one that the file holds, and\n"
        "the disagreements are counted by kind, with examples. The exit status is 0 however many\n"
        "there are, and 1 if any row is an error.\n\n"
        "  --scorer NEW               for rows without a scorer of their own (default math)\n"
        "  --option KEY=VALUE         an option of the new scorer; may be repeated\n"
        "  --against OLD              the old scorer, for every row\n"
        "  --against-option KEY=VALUE an option of the old scorer; may be repeated\n"
        "  --against-column NAME      the column of earlier rewards: numbers, or true and false\n"
        "  -o, --output OUT           write every disagreement to OUT as JSON Lines, whole or not\n"
        "                             at all; with -, the report goes to standard error\n"
        "  --examples N               how many to show of each kind (default 3)\n\n",
        stdout);
    ry_row_file_print_flags(false);
    ry_facility_flags_print();
    ry_print_scorers(stdout);
    fputs("\nExamples:\n"
          "  rollyard diff generations.jsonl --scorer math --against verl -o changes.jsonl\n"
          "  rollyard diff dump.jsonl --scorer verl-dapo --against-column score\n"
          "  rollyard diff eval.csv --option require_box --against math\n",
          stdout);
}

static bool read_request(int count, char **arguments, struct request *request,
                         struct ry_error *error)
{
    const char *examples = NULL;
    const char **column = &request->file.reader.names.of[RY_FIELD_EARLIER_REWARD];
    struct ry_flag flags[8 + RY_FACILITY_SETTING_COUNT] = {
        {"--scorer", .value = &request->new_scorer},
        {"--option", .list = &request->new_options},
        {"--against", .value = &request->old_scorer},
        {"--against-option", .list = &request->old_options},
        {"--against-column", .value = column},
        {"--output", "-o", .value = &request->output},
        {"--examples", .value = &examples},
    };

    ry_facility_flags_add(&request->facility_flags, flags);
    if (!ry_row_file_read_arguments("diff", count, arguments, flags, print_help, &request->file,
                                    error))
        return false;
    if (!request->old_scorer == !*column)
        return ry_fail(error, "diff needs either --against SCORER or --against-column NAME");
    if (*column && request->old_options.count)
        return ry_fail(error, "--against-option needs --against, since a column has no options");
    return (!request->output || ry_row_file_check_output(&request->file, request->output, error)) &&
           ry_facility_flags_read(&request->facility_flags, NULL, error) &&
           ry_read_count("--examples", examples, 0, MAX_EXAMPLES, &request->examples, error);
}

static struct ry_verifier_config
config_of(const char *scorer, const struct ry_argument_list *options, const struct request *request)
{
    return (struct ry_verifier_config){
        scorer, {options->items, options->count}, request->facility_flags.facilities};
}

static struct ry_verifier *open_side(const char *side, const char *scorer,
                                     const struct ry_argument_list *options,
                                     const struct request *request, struct ry_error *error)
{
    struct ry_verifier_config config = config_of(scorer, options, request);
    struct ry_error cause;
    struct ry_verifier *verifier = ry_verifier_new(&config, &cause);

    if (!verifier)
        ry_fail(error, "the %s side: %s", side, cause.message);
    return verifier;
}

static bool open_verifiers(const struct request *request, struct diff *diff, struct ry_error *error)
{
    diff->new = open_side("new", request->new_scorer, &request->new_options, request, error);
    if (!diff->new)
        return false;
    if (request->old_scorer) {
        diff->old = open_side("old", request->old_scorer, &request->old_options, request, error);
        if (!diff->old || !ry_verifier_uses_options(diff->old, 0, error))
            return false;
    }
    diff->math = ry_verifier_new(&(struct ry_verifier_config){.scorer = "math"}, error);
    return diff->math != NULL;
}

static struct ry_result_pair score_both(const struct diff *diff, const struct ry_file_row *at)
{
    struct ry_row unnamed = at->row;

    if (at->problem)
        return (struct ry_result_pair){ry_result_error(at->problem), ry_result_error(at->problem)};

    /* A row's own scorer and options on both sides would hide every difference. */
    unnamed.scorer = RY_STR("");
    unnamed.options = RY_STR("");
    return (struct ry_result_pair){
        .old = diff->old ? ry_verifier_score(diff->old, &unnamed, at->arena, NULL)
                         : ry_earlier_reward_read(at->row.earlier_reward, at->arena),
        .new = ry_verifier_score(diff->new, &at->row, at->arena, NULL),
    };
}

static void write_side(struct ry_buffer *out, const char *key, const struct ry_result *result)
{
    ry_json_open(out, key, '{');
    ry_result_write_members(out, result);
    ry_buffer_append_char(out, '}');
}

static bool flush(struct diff *diff, struct ry_error *error)
{
    bool is_written = diff->unwritten.failed
                          ? ry_fail(error, "out of memory")
                          : ry_output_write(diff->output, ry_buffer_text(&diff->unwritten), error);

    ry_buffer_clear(&diff->unwritten);
    return is_written;
}

static bool compare_row(void *context, const struct ry_file_row *at, struct ry_error *error)
{
    struct diff *diff = context;
    struct ry_result_pair pair = score_both(diff, at);
    enum ry_difference kind = ry_difference_of(&pair, diff->math, at->arena);

    ry_diff_report_add(&diff->report, at, &pair, kind);
    if (kind == RY_NO_DIFFERENCE || !diff->output)
        return true;
    ry_file_row_start_finding(at, ry_difference_name(kind), &diff->unwritten);
    write_side(&diff->unwritten, "old", &pair.old);
    write_side(&diff->unwritten, "new", &pair.new);
    ry_buffer_append(&diff->unwritten, RY_STR("}\n"));
    return diff->unwritten.size < WRITE_SIZE || flush(diff, error);
}

static int compare_file(struct request *request, struct diff *diff)
{
    const char *column = request->file.reader.names.of[RY_FIELD_EARLIER_REWARD];
    bool writes_to_stdout = request->output && strcmp(request->output, "-") == 0;
    bool shows_progress = isatty(STDERR_FILENO) && !(writes_to_stdout && isatty(STDOUT_FILENO));
    struct ry_error error;

    if (!(diff->reader = ry_row_file_open(&request->file, &error)))
        return ry_report_failure(&error);
    struct ry_verifier_config config =
        config_of(request->new_scorer, &request->new_options, request);
    int status = ry_report_option_use(
        "diff", ry_check_option_use(&config, diff->reader, false, &error), &error);

    if (status != RY_EXIT_OK)
        return status;
    diff->report = (struct ry_diff_report){.old_name = column ? column : request->old_scorer,
                                           .new_name = request->new_scorer,
                                           .old_is_column = column != NULL,
                                           .most_examples = request->examples};
    if ((request->output && !(diff->output = ry_output_open(request->output, &error))))
        return ry_report_failure(&error);
    ry_output_clear_on_signals(diff->output);
    if (!ry_row_file_walk(diff->reader, shows_progress, compare_row, diff, &error) ||
        (diff->output && !(flush(diff, &error) && ry_output_commit(diff->output, &error))))
        return ry_report_failure(&error);
    ry_diff_report_print(&diff->report, writes_to_stdout ? stderr : stdout);
    return ry_diff_report_errors(&diff->report) ? RY_EXIT_FAILED : RY_EXIT_OK;
}

int ry_command_diff(int count, char **arguments)
{
    struct request request = {.new_scorer = ry_scorers[0]->name, .examples = DEFAULT_EXAMPLES};
    struct diff diff = {0};
    struct ry_error error;
    int status;
    bool is_read = read_request(count, arguments, &request, &error);

    if (is_read &&
        !ry_facility_flags_start(&request.facility_flags, 1, "diff", count, arguments, &error))
        status = ry_report_failure(&error);
    else if (is_read && open_verifiers(&request, &diff, &error))
        status = compare_file(&request, &diff);
    else
        status = ry_report_usage("diff", &error);
    ry_reader_close(diff.reader);
    ry_row_file_free(&request.file);
    ry_output_close(diff.output);
    ry_buffer_free(&diff.unwritten);
    ry_diff_report_free(&diff.report);
    ry_verifier_free(diff.old);
    ry_verifier_free(diff.new);
    ry_verifier_free(diff.math);
    ry_facility_flags_free(&request.facility_flags);
    return status;
}
