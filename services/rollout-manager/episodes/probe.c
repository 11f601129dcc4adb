/* Asks an engine for the renderings that template.h learns from, and then for the text of a few. */

#include "common/json/json_scan.h"
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/state.h"

#include <stdlib.h>

enum { MOST_SHAPES = 256 };

/* The queries of the second round. The first two are as `endings`. */
enum { USER_ENDING, RESULT_ENDING, WHOLE_CALL, READINGS };

static void free_queries(struct ry_episodes *episodes, struct ry_probed_template *probed)
{
    for (size_t i = 0; probed->queries && i < RY_PROBE_COUNT + READINGS; i++)
        ry_query_clear(episodes, &probed->queries[i]);
    free(probed->queries);
    probed->queries = NULL;
}

static void free_probe(struct ry_episodes *episodes, struct ry_probed_template *probed)
{
    free_queries(episodes, probed);
    ry_link_remove(&probed->link);
    ry_template_free(&probed->template);
    ry_buffer_free(&probed->templating);
    for (size_t i = 0; i < RY_COUNT(probed->endings); i++)
        ry_buffer_free(&probed->endings[i]);
    free(probed);
}

void ry_probes_free(struct ry_episodes *episodes)
{
    RY_EACH (struct ry_probed_template, probed, &episodes->probes, link)
        free_probe(episodes, probed);
}

static void read_texts(struct ry_episodes *episodes, struct ry_probed_template *probed)
{
    struct ry_engine_query *readings = probed->queries + RY_PROBE_COUNT;
    struct ry_json_value call = {RY_JSON_STRING,
                                 ry_buffer_text(&readings[WHOLE_CALL].prompt.ending)};
    struct ry_str text;

    for (size_t i = 0; i < RY_COUNT(probed->endings); i++) {
        probed->endings[i] = readings[i].prompt.ending;
        readings[i].prompt.ending = (struct ry_buffer){0};
    }
    if (episodes->settings->tool_format)
        probed->format = ry_call_format_named(episodes->settings->tool_format);
    else if (call.text.size && ry_json_decode(ry_scanner(), call, &episodes->arena, &text))
        probed->format = ry_call_format_of(text, RY_PROBE_TOOL);
    episodes->view.lacks_memory |= episodes->arena.failed;
    ry_arena_reset(&episodes->arena);
    free_queries(episodes, probed);
    probed->state = RY_TEMPLATE_KNOWN;
    for (struct ry_link *first = episodes->queue.next, *link;
         (link = ry_list_take(&probed->waiting));)
        ry_list_append(first, link);
}

static void learn(struct ry_episodes *episodes, struct ry_probed_template *probed)
{
    struct ry_str renderings[RY_PROBE_COUNT];

    for (size_t i = 0; i < RY_PROBE_COUNT; i++)
        renderings[i] = ry_buffer_text(&probed->queries[i].ids);
    episodes->view.lacks_memory |= !ry_template_learn(&probed->template, probed->shape, renderings);
    /* A template that refuses calls may still tell the model how to write them. */
    struct ry_str call =
        renderings[renderings[RY_PROBE_CALL].size ? RY_PROBE_CALL : RY_PROBE_FIRST];
    struct ry_str read[READINGS] = {[USER_ENDING] = ry_buffer_text(&probed->template.headers[0]),
                                    [RESULT_ENDING] = ry_buffer_text(&probed->template.headers[1]),
                                    [WHOLE_CALL] = probed->shape.has_tools ? call : RY_STR("")};

    probed->state = RY_TEMPLATE_READS;
    for (size_t i = 0; i < READINGS; i++) {
        if (!read[i].size)
            continue;
        ry_buffer_append(&probed->queries[RY_PROBE_COUNT + i].ids, read[i]);
        ry_query_submit(episodes, &probed->queries[RY_PROBE_COUNT + i], RY_FOR_TEXT);
        probed->unanswered++;
    }
    if (!probed->unanswered)
        read_texts(episodes, probed);
}

/* A template may refuse any conversation but the first. A probe that fails is not remembered, as
 * the fault may pass. */
static void take_answer(struct ry_episodes *episodes, struct ry_engine_query *query)
{
    struct ry_probed_template *probed = query->owner;

    if (ry_query_problem(query) &&
        (query == &probed->queries[RY_PROBE_FIRST] || probed->state == RY_TEMPLATE_READS ||
         !query->request.is_rejected)) {
        ry_turn_requests_fail(episodes, &probed->waiting, query);
        free_probe(episodes, probed);
    } else if (--probed->unanswered == 0) {
        (probed->state == RY_TEMPLATE_RENDERS ? learn : read_texts)(episodes, probed);
    }
}

static void begin(struct ry_episodes *episodes, struct ry_probed_template *probed)
{
    for (size_t i = 0; i < RY_PROBE_COUNT + READINGS; i++) {
        struct ry_engine_query *query = &probed->queries[i];

        query->done = take_answer;
        query->owner = probed;
        if (i >= RY_PROBE_COUNT ||
            !ry_probe_write(&query->body, i, probed->shape, &query->prompt.tools))
            continue;
        query->prompt.templating = ry_buffer_text(&probed->templating);
        ry_query_submit(episodes, query, RY_FOR_IDS);
        probed->unanswered++;
    }
}

struct ry_probed_template *ry_probe_template(struct ry_episodes *episodes,
                                             const struct ry_chat_request *request,
                                             struct ry_error *error)
{
    struct ry_template_shape shape = {request->tools.size > 0,
                                      request->messages->role == RY_ROLE_SYSTEM};
    size_t count = 0;

    RY_EACH (struct ry_probed_template, known, &episodes->probes, link) {
        if (known->shape.has_tools == shape.has_tools &&
            known->shape.has_system == shape.has_system &&
            ry_str_equal(ry_buffer_text(&known->templating), request->templating))
            return known;
        count++;
    }
    if (count >= MOST_SHAPES) {
        ry_fail(error, "the job's agents have sent more than %d different template options",
                MOST_SHAPES / 4);
        return NULL;
    }
    struct ry_probed_template *probed = ry_allocate(sizeof *probed, error);

    if (!probed)
        return NULL;
    probed->shape = shape;
    ry_link_init(&probed->waiting);
    ry_list_append(&episodes->probes, &probed->link);
    ry_buffer_append(&probed->templating, request->templating);
    probed->queries = calloc(RY_PROBE_COUNT + READINGS, sizeof *probed->queries);
    if (probed->queries && !probed->templating.failed) {
        begin(episodes, probed);
        return probed;
    }
    free_probe(episodes, probed);
    ry_fail(error, "out of memory");
    return NULL;
}
