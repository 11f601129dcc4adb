/* The bodies of POST /v1/score and of the reward URLs, with jansson as a second opinion. */
#include "common/scoring/trainer_urls/code_run.h"
#include "common/scoring/trainer_urls/reward_url.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

static void read_items(struct ry_str body, const json_t *oracle)
{
    struct ry_score_request request = {0};
    struct ry_batch batch = {0};
    struct ry_error error = {""};

    ry_score_request_init(&request, NULL);
    ry_buffer_append(&batch.text, body);
    if (ry_score_request_read_body(&request, &batch, 100, &error))
        require(*error.message, "a refusal has a message");
    else if (oracle)
        require(batch.count == json_array_size(json_object_get(oracle, "items")),
                "one record for each item");
    for (size_t i = 0; i < batch.count; i++)
        require(batch.records[i].start + batch.records[i].size <= body.size,
                "records lie in the body");
    ry_batch_free(&batch);
    ry_score_request_free(&request);
}

static void check_row(const struct ry_batch *batch, size_t index, const json_t *response,
                      const json_t *gold)
{
    const struct ry_record *record = &batch->records[index];

    require(record->start + record->size <= batch->text.size, "records lie in the text");
    json_t *row = json_loadb(batch->text.data + record->start, record->size, 0, NULL);

    require(!response || json_equal(json_object_get(row, "response"), response),
            "a row has its own response");
    require(!gold || json_equal(json_object_get(row, "ground_truth"), gold),
            "a row has its own gold");
    json_decref(row);
}

static void read_for_trainer(enum ry_trainer trainer, struct ry_str body, const json_t *oracle)
{
    struct ry_score_request request = {0};
    struct ry_reward_url url = {trainer, .request = &request};
    struct ry_batch batch = {0};
    struct ry_error error = {""};
    const json_t *queries = json_object_get(oracle, "query");

    ry_score_request_init(&request, NULL);
    require(ry_reward_url_init(&url, "math", &error) &&
                ry_reward_url_read_parameter(&url, "data_source", RY_STR("a\"b"), &error),
            "the URL is valid");
    ry_buffer_append(&batch.text, body);
    if (ry_reward_url_read_body(&url, &batch, 100, &error)) {
        require(*error.message, "a refusal has a message");
    } else if (trainer == RY_SLIME) {
        require(batch.count == 1, "one record for the sample");
        check_row(&batch, 0, json_object_get(oracle, "response"), json_object_get(oracle, "label"));
    } else {
        require(!oracle || batch.count == json_array_size(queries), "one record for each query");
        for (size_t i = 0; i < batch.count; i++)
            check_row(&batch, i, json_array_get(queries, i),
                      json_array_get(json_object_get(oracle, "labels"), i));
    }
    ry_batch_free(&batch);
    ry_reward_url_free(&url);
    ry_score_request_free(&request);
}

static void require_inner_path(struct ry_str path)
{
    require(path.size && path.data[0] != '/' && !ry_str_is(path, "..") &&
                !ry_str_has_at(path, 0, "../") && !ry_str_count(path, "/../") &&
                !ry_str_ends_with(path, "/.."),
            "a path stays within the scratch folder");
}

static void read_code_run(struct ry_str body)
{
    struct ry_score_request request = {0};
    struct ry_reward_url url = {RY_SANDBOX_FUSION, .request = &request};
    struct ry_batch batch = {0};
    struct ry_arena arena = {0};
    struct ry_error error = {""};
    struct ry_code_run run;
    struct ry_row row;

    ry_score_request_init(&request, NULL);
    ry_buffer_append(&batch.text, body);
    if (ry_reward_url_read_body(&url, &batch, 1, &error)) {
        require(*error.message, "a refusal has a message");
    } else {
        require(ry_batch_row(&batch, 0, NULL, &arena, &row, &error) &&
                    ry_code_run_read(row.golds[0], &arena, &run, &error),
                "the scorer can read what the desk took");
        for (size_t i = 0; i < run.file_count; i++)
            require_inner_path(run.files[i].path);
        for (size_t i = 0; i < run.fetched_count; i++)
            require_inner_path(run.fetched_paths[i]);
    }
    ry_arena_free(&arena);
    ry_batch_free(&batch);
    ry_score_request_free(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str body = {(const char *)data, size};
    json_t *oracle = json_loadb(body.data, size, JSON_REJECT_DUPLICATES, NULL);

    read_items(body, oracle);
    read_for_trainer(RY_SLIME, body, oracle);
    read_for_trainer(RY_OPENRLHF, body, oracle);
    read_code_run(body);
    json_decref(oracle);
    return 0;
}
