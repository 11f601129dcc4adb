/* rollyard score: a reward for every row of a file. */
#include "clients/cli/cli.h"
#include "clients/cli/facility_flags.h"
#include "clients/cli/progress.h"
#include "clients/cli/row_file.h"
#include "clients/cli/summary.h"
#include "clients/cli/unused_options.h"
#include "common/os/host.h"
#include "common/os/output.h"
#include "reward-verifier/local_grader.h"

#include <unistd.h>

enum { MAX_THREADS = 1024, REQUESTS_IN_FLIGHT = 8, REQUEST_SIZE = 512 * 1024 };

struct request {
    struct ry_row_file file;
    const char *output;
    const char *url; /* NULL to score in this process. */
    struct ry_verifier_config verifier;
    struct ry_argument_list options;
    struct ry_facility_flags facility_flags;
    unsigned threads;
};

struct delivery {
    struct ry_output *output;
    struct ry_summary summary;
    struct ry_progress progress;
};

static void print_help(void)
{
    fputs(
        "Usage: rollyard score FILE... [FLAG]...\n\n"
        "Gives a reward to every row of each FILE: JSON Lines, a JSON array, CSV or TSV, plain or\n"
        "gzipped. A FILE may be a directory of shards, or - for standard input. A row needs a\n"
        "response and a ground_truth, or columns with one of their usual names. Results are JSON\n"
        "Lines in input order; a summary goes to standard error. The exit status is 1 if any row\n"
        "is an error.\n\n"
        "  -o, --output OUT           write to OUT, which appears whole or not at all\n"
        "  --scorer NAME              for rows without a scorer of their own (default math)\n"
        "  --option KEY=VALUE         a scorer option; may be repeated\n"
        "  --threads N                default: the CPUs that this process may use\n"
        "  --url URL                  score on a cluster, with the token in ROLLYARD_TOKEN;\n"
        "                             --threads is then the requests in flight (default 8)\n\n",
        stdout);
    ry_row_file_print_flags(false);
    ry_facility_flags_print();
    ry_print_scorers(stdout);
    fputs("\nExamples:\n"
          "  rollyard score generations.jsonl.gz -o rewards.jsonl\n"
          "  rollyard score eval.csv --scorer math-lenient --option rel_tol=0.001\n"
          "  rollyard score dump.jsonl --response-column text --gold-column meta.answer\n",
          stdout);
}

static bool check_scorer(const struct ry_verifier_config *config, struct ry_error *error)
{
    struct ry_verifier *trial = ry_verifier_new(config, error);
    bool is_valid = trial != NULL;

    ry_verifier_free(trial);
    return is_valid;
}

static bool read_request(int count, char **arguments, struct request *request,
                         struct ry_error *error)
{
    const char *threads = NULL;
    struct ry_flag flags[6 + RY_FACILITY_SETTING_COUNT] = {
        {"--output", "-o", .value = &request->output},
        {"--scorer", .value = &request->verifier.scorer},
        {"--option", .list = &request->options},
        {"--threads", .value = &threads},
        {"--url", .value = &request->url},
    };

    ry_facility_flags_add(&request->facility_flags, flags);
    if (!ry_row_file_read_arguments("score", count, arguments, flags, print_help, &request->file,
                                    error))
        return false;
    request->verifier.options = (struct ry_options){request->options.items, request->options.count};
    request->threads =
        request->url ? REQUESTS_IN_FLIGHT : (unsigned)ry_min(ry_host_usable_cpus(), MAX_THREADS);
    request->file.reader.batch_size = request->url ? REQUEST_SIZE : 0;
    return ry_row_file_check_output(&request->file, request->output, error) &&
           ry_facility_flags_read(&request->facility_flags, request->url, error) &&
           ry_read_count("--threads", threads, 1, MAX_THREADS, &request->threads, error);
}

static bool deliver(void *context, const struct ry_scored_batch *batch, double progress,
                    struct ry_error *error)
{
    struct delivery *delivery = context;

    for (size_t i = 0; i < batch->count; i++)
        ry_summary_add(&delivery->summary, &batch->rows[i]);
    ry_progress_update(&delivery->progress, delivery->summary.rows, progress);
    return ry_output_write(delivery->output, ry_buffer_text(&batch->json_lines), error);
}

static int score_rows(const struct request *request, const struct ry_grader *grader,
                      struct ry_reader *reader, enum ry_option_use use)
{
    struct ry_error error;
    struct delivery delivery = {0};
    struct ry_remote remote = {request->url, request->verifier,
                               .shares_options = use == RY_OPTIONS_FOR_ROWS};
    struct ry_pipeline pipeline = {.reader = reader,
                                   .grader = grader,
                                   .grader_config =
                                       request->url ? (const void *)&remote : &request->verifier,
                                   .threads = request->threads,
                                   .deliver = deliver,
                                   .context = &delivery};
    bool shares_terminal = strcmp(request->output, "-") == 0 && isatty(STDOUT_FILENO);
    const char *scorer = request->verifier.scorer;

    ry_progress_start(&delivery.progress, isatty(STDERR_FILENO) && !shares_terminal);
    delivery.output = ry_output_open(request->output, &error);
    ry_output_clear_on_signals(delivery.output);
    bool is_done = delivery.output && ry_pipeline_run(&pipeline, &error) &&
                   ry_output_commit(delivery.output, &error);
    double seconds = ry_progress_finish(&delivery.progress);
    int status = delivery.summary.by_status[RY_ERROR] ? RY_EXIT_FAILED : RY_EXIT_OK;

    if (is_done)
        ry_summary_print(&delivery.summary, seconds,
                         !scorer || ry_str_equal_nocase(ry_str_of(scorer), RY_STR("math")), stderr);
    else
        status = remote.was_misused ? ry_report_usage("score", &error) : ry_report_failure(&error);
    ry_summary_free(&delivery.summary);
    ry_output_close(delivery.output);
    return status;
}

static int score(struct request *request, const struct ry_grader *grader)
{
    struct ry_error error;
    struct ry_reader *reader = ry_row_file_open(&request->file, &error);

    if (!reader)
        return ry_report_failure(&error);
    enum ry_option_use use = ry_check_option_use(&request->verifier, reader, request->url, &error);
    int status = ry_report_option_use("score", use, &error);

    if (status == RY_EXIT_OK)
        status = score_rows(request, grader, reader, use);
    ry_reader_close(reader);
    return status;
}

static int score_here(struct request *request, int count, char **arguments)
{
    struct ry_error error;

    if (!ry_facility_flags_start(&request->facility_flags, request->threads, "score", count,
                                 arguments, &error))
        return ry_report_failure(&error);
    request->verifier.facilities = request->facility_flags.facilities;
    return check_scorer(&request->verifier, &error) ? score(request, &ry_local_grader)
                                                    : ry_report_usage("score", &error);
}

int ry_command_score(int count, char **arguments)
{
    struct request request = {.output = "-"};
    struct ry_error error;
    int status;

    if (!read_request(count, arguments, &request, &error))
        status = ry_report_usage("score", &error);
    else if (request.url && !&ry_remote_grader)
        ry_hand_over("score", count, arguments);
    else if (request.url)
        status = score(&request, &ry_remote_grader);
    else
        status = score_here(&request, count, arguments);
    ry_row_file_free(&request.file);
    ry_facility_flags_free(&request.facility_flags);
    return status;
}
