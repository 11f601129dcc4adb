#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/state.h"

#include <stdlib.h>

void ry_query_submit(struct ry_episodes *episodes, struct ry_engine_query *query,
                     enum ry_prompt_use use)
{
    struct ry_str body = ry_buffer_text(&query->body);

    if (query->body.failed || query->ids.failed) {
        episodes->view.lacks_memory = true;
        return;
    }
    query->ids.size = ry_ids_as_json(ry_buffer_text(&query->ids)).size;
    query->prompt.use = use;
    query->prompt.content = body;
    query->prompt.messages = ry_str_at(body, 0) == '[' ? body : RY_STR("");
    query->prompt.token_ids = &query->ids;
    query->request.prompt = &query->prompt;
    query->is_submitted = true;
    episodes->submitted++;
    ry_client_submit(episodes->config.client, &query->request);
}

void ry_episodes_take_request(struct ry_episodes *episodes, struct ry_inference_request *request)
{
    struct ry_engine_query *query = RY_OWNER(request, struct ry_engine_query, request);

    query->is_submitted = false;
    ry_ids_from_json(&query->ids);
    if (query->ids.failed || ry_sample_lacks_memory(&request->sample))
        episodes->view.lacks_memory = true;
    else
        query->done(episodes, query);
}

const char *ry_query_problem(const struct ry_engine_query *query)
{
    if (query->request.outcome != RY_REQUEST_FAILED)
        return NULL;
    return query->request.problem ? query->request.problem : "out of memory";
}

void ry_query_clear(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    if (query->is_submitted)
        ry_client_cancel(episodes->config.client, &query->request);
    ry_sample_free(&query->request.sample);
    free(query->request.problem);
    ry_buffer_free(&query->prompt.ending);
    ry_buffer_free(&query->body);
    ry_buffer_free(&query->ids);
    *query = (struct ry_engine_query){.done = query->done, .owner = query->owner};
}
