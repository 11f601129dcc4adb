/* The body of POST /v1/score, with jansson as a second opinion on how many rows it holds. */
#include "common/scoring/request.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_score_request request = {0};
    struct ry_batch batch = {0};
    struct ry_error error = {""};
    json_t *oracle = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);

    ry_score_request_init(&request);
    ry_buffer_append(&batch.text, (struct ry_str){(const char *)data, size});
    if (ry_score_request_read_body(&request, &batch, 100, &error))
        require(*error.message, "a refusal has a message");
    else if (oracle)
        require(batch.count == json_array_size(json_object_get(oracle, "items")),
                "one record for each item");
    for (size_t i = 0; i < batch.count; i++)
        require(batch.records[i].start + batch.records[i].size <= size, "records lie in the body");
    json_decref(oracle);
    ry_batch_free(&batch);
    ry_score_request_free(&request);
    return 0;
}
