/* What a manager knows of a job without opening its store. */
#include "rollout-manager/selfplay/queue/state.h"

#include "common/json/json_dump.h"
#include "common/os/output.h"

#include <stdlib.h>

#define RECORD_FILE "queued.json"

enum { RECORD_VERSION = 1 };

struct ry_path ry_queued_job_directory(const struct ry_queued_job *job)
{
    return ry_path_in(ry_path_in(job->root, RY_SELFPLAY_FOLDER).text, job->id);
}

bool ry_queued_job_save(const struct ry_queued_job *job, struct ry_error *error)
{
    struct ry_path directory = ry_queued_job_directory(job);
    json_t *record = json_pack(
        "{si ss so sb sf sf sI sI so}", "version", RECORD_VERSION, "state",
        ry_selfplay_state_name(job->state), "problem", ry_message_or_null(job->problem.message),
        "replay_lost", job->replays_lost, "created", job->created, "queued", job->queued_at,
        "games", (json_int_t)job->tally.games, "samples", (json_int_t)job->tally.samples, "terms",
        ry_job_identity_to_json(&job->identity));
    /* With every digit, or the settings would no longer be those in the job's store. */
    char *text = json_dumps(record, JSON_INDENT(2));
    bool is_saved = text ? ry_make_directories(directory.text, error) &&
                               ry_output_save(ry_path_in(directory.text, RECORD_FILE).text,
                                              ry_str_of(text), error)
                         : ry_fail(error, "out of memory");

    free(text);
    json_decref(record);
    return is_saved;
}

static bool read_record(json_t *record, struct ry_queued_job *job, struct ry_error *error)
{
    json_int_t games, samples;
    json_t *problem, *identity;
    const char *state;
    int version, replays_lost;

    if (json_unpack(record, "{si ss so sb sF sF sI sI so}", "version", &version, "state", &state,
                    "problem", &problem, "replay_lost", &replays_lost, "created", &job->created,
                    "queued", &job->queued_at, "games", &games, "samples", &samples, "terms",
                    &identity) != 0 ||
        version != RECORD_VERSION)
        return false;
    while (job->state < RY_SELFPLAY_STATE_COUNT &&
           strcmp(state, ry_selfplay_state_name(job->state)) != 0)
        job->state++;
    ry_fail(&job->problem, "%s", json_is_string(problem) ? json_string_value(problem) : "");
    job->replays_lost = replays_lost;
    job->tally.games = (uint64_t)games;
    job->tally.samples = (uint64_t)samples;
    return job->state != RY_SELFPLAY_STATE_COUNT && job->state != RY_SELFPLAY_RUNNING &&
           ry_job_identity_from_json(identity, &job->identity, error);
}

enum ry_code ry_queued_job_load(struct ry_queued_job *job, struct ry_error *error)
{
    struct ry_path directory = ry_queued_job_directory(job);
    struct ry_path path = ry_path_in(directory.text, RECORD_FILE);

    if (!ry_directory_has(directory.text, RECORD_FILE))
        return ry_refuse(error, RY_ABSENT, "%s holds no job", directory.text);
    json_t *record = json_load_file(path.text, 0, NULL);
    bool is_read = read_record(record, job, error);

    json_decref(record);
    return is_read ? RY_OK
                   : ry_refuse(error, RY_FAILED_PRECONDITION,
                               "%s is damaged, or from a newer Rollyard", path.text);
}

void ry_queued_job_free(struct ry_queued_job *job)
{
    if (job)
        ry_job_identity_free(&job->identity);
    free(job);
}
