/* The body of POST /v1/selfplay, and a job's stored terms. */
#include "rollout-manager/selfplay/run/job_identity.h"
#include "tests/fuzz/fuzz.h"

static void check_terms(struct ry_job_identity *terms)
{
    struct ry_job_identity read_back;
    struct ry_error error;

    require(ry_job_identity_settle_seed(terms, NULL, &error), "it has a seed");
    require(ry_selfplay_memory(&terms->settings) > 0, "its memory can be estimated");
    json_t *stored = ry_job_identity_to_json(terms);

    require(ry_job_identity_from_json(stored, &read_back, &error) &&
                ry_job_identity_agree(terms, &read_back, &error) &&
                json_equal(terms->settings.json, read_back.settings.json),
            "stored terms read the same");
    ry_job_identity_free(&read_back);
    json_decref(stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *body = json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL);
    struct ry_job_identity terms;
    struct ry_error error;

    /* Nothing lies under this root, so no file is read. */
    if (ry_job_identity_make(body, "/dev/null", &terms, &error) == RY_OK)
        check_terms(&terms);
    ry_job_identity_free(&terms);
    if (ry_job_identity_from_json(body, &terms, &error))
        check_terms(&terms);
    ry_job_identity_free(&terms);
    json_decref(body);
    return 0;
}
