/* What a manager knows of a job without opening its store. */
#include "rollout-manager/selfplay/queue/queue_state.h"

#include "common/json/json_dump.h"
#include "common/os/output.h"

#include <stdlib.h>

#define RECORD_FILE "queued.json"

enum { RECORD_VERSION = 1 };

bool ry_queue_record_save(const struct ry_queue_record *record, const char *directory,
                          struct ry_error *error)
{
    json_t *json = json_pack(
        "{si ss so sb sf sf sI sI so}", "version", RECORD_VERSION, "state",
        ry_job_state_name(record->state), "problem", ry_message_or_null(record->problem.message),
        "replay_lost", record->replays_lost, "created", record->created, "queued",
        record->queued_at, "games", (json_int_t)record->games, "samples",
        (json_int_t)record->samples, "terms", ry_job_identity_to_json(&record->identity));
    /* With every digit, or the settings would no longer be those in the job's store. */
    char *text = json_dumps(json, JSON_INDENT(2));
    bool is_saved =
        text ? ry_make_directories(directory, error) &&
                   ry_output_save(ry_path_in(directory, RECORD_FILE).text, ry_str_of(text), error)
             : ry_fail(error, "out of memory");

    free(text);
    json_decref(json);
    return is_saved;
}

static bool read_record(json_t *json, struct ry_queue_record *record, struct ry_error *error)
{
    json_int_t games, samples;
    json_t *problem, *identity;
    const char *state;
    int version, replays_lost;

    if (json_unpack(json, "{si ss so sb sF sF sI sI so}", "version", &version, "state", &state,
                    "problem", &problem, "replay_lost", &replays_lost, "created", &record->created,
                    "queued", &record->queued_at, "games", &games, "samples", &samples, "terms",
                    &identity) != 0 ||
        version != RECORD_VERSION)
        return false;
    while (record->state < RY_JOB_STATE_COUNT &&
           strcmp(state, ry_job_state_name(record->state)) != 0)
        record->state++;
    ry_fail(&record->problem, "%s", json_is_string(problem) ? json_string_value(problem) : "");
    record->replays_lost = replays_lost;
    record->games = (uint64_t)games;
    record->samples = (uint64_t)samples;
    return record->state != RY_JOB_STATE_COUNT && record->state != RY_JOB_RUNNING &&
           ry_job_identity_from_json(identity, &record->identity, error);
}

enum ry_code ry_queue_record_load(struct ry_queue_record *record, const char *directory,
                                  struct ry_error *error)
{
    struct ry_path path = ry_path_in(directory, RECORD_FILE);

    if (!ry_directory_has(directory, RECORD_FILE))
        return ry_refuse(error, RY_ABSENT, "%s holds no job", directory);
    json_t *json = json_load_file(path.text, 0, NULL);
    bool is_read = read_record(json, record, error);

    json_decref(json);
    return is_read ? RY_OK
                   : ry_refuse(error, RY_FAILED_PRECONDITION,
                               "%s is damaged, or from a newer Rollyard", path.text);
}
