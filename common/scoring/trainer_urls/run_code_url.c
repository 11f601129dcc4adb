#include "common/scoring/trainer_urls/run_code_url.h"

#include "common/json/json_scan.h"
#include "common/scoring/trainer_urls/code_run.h"

#define ROW_OPENER "{\"response\":\"\",\"ground_truth\":"

/* verl waits for both timeouts and 10 s, and retries only if our 504 comes before that. */
static const double CALLERS_SLACK = 10;
static const double TIME_FOR_THE_REPLY = 1.5;

static enum ry_code check_body(struct ry_score_request *request, struct ry_str body,
                               struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_code_run run;

    if (body.size + sizeof ROW_OPENER > RY_MAX_ROW_SIZE)
        return ry_refuse(error, RY_OUT_OF_RANGE, "the body is larger than the limit of %d MiB",
                         RY_MAX_ROW_MIB);
    if (!ry_is_utf8(body))
        return ry_refuse(error, RY_INVALID_ARGUMENT, "the body is not UTF-8");
    bool is_read = ry_code_run_read(body, &arena, &run, error);
    enum ry_code code = is_read ? RY_OK : arena.failed ? RY_INTERNAL : RY_INVALID_ARGUMENT;

    if (request->timeout == 0)
        request->timeout =
            run.compile_seconds + run.run_seconds + CALLERS_SLACK - TIME_FOR_THE_REPLY;
    ry_arena_free(&arena);
    return code;
}

enum ry_code ry_run_code_read_body(struct ry_score_request *request, struct ry_batch *batch,
                                   struct ry_error *error)
{
    struct ry_buffer body = batch->text;
    enum ry_code code = check_body(request, ry_buffer_text(&body), error);

    if (code)
        return code;
    request->scoring.scorer = (char *)RY_CODE_RUN_SCORER;
    batch->text = (struct ry_buffer){0};
    ry_buffer_append(&batch->text, RY_STR(ROW_OPENER));
    ry_buffer_append(&batch->text, ry_str_trim(ry_buffer_text(&body)));
    ry_buffer_append_char(&batch->text, '}');
    ry_batch_add(batch, (struct ry_record){0, batch->text.size, 1, NULL});
    ry_buffer_free(&body);
    return batch->text.failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : RY_OK;
}

enum ry_code ry_run_code_write_reply(struct ry_buffer *reply, struct ry_error *error)
{
    struct ry_arena arena = {0};
    struct ry_result result;
    enum ry_code code = RY_OK;

    if (reply->failed || !ry_result_read(ry_buffer_text(reply), &arena, &result)) {
        code = ry_refuse(error, RY_INTERNAL, "out of memory");
    } else if (!result.extras.size) {
        /* An error without a code may pass, so the caller should try again. */
        code = ry_refuse(error, result.code ? result.code : RY_UNAVAILABLE,
                         "the program was not run: %s", result.reason);
    } else {
        memmove(reply->data, result.extras.data, result.extras.size);
        reply->size = result.extras.size;
        ry_buffer_append_char(reply, '\n');
    }
    ry_arena_free(&arena);
    return code;
}
