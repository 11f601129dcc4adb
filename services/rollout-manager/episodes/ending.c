/* How an episode ends: the body of a finish, and the sample that is made of its turns. */

#include "common/base/values.h"
#include "common/json/json_write.h"
#include "rollout-manager/episodes/id_list.h"
#include "rollout-manager/episodes/state.h"
#include "rollout-manager/rollouts/store/record.h"
#include "rollout-manager/rollouts/store/sequences.h"

#include <stdlib.h>

/* So that the sums and squares of rewards stay finite. */
static const double LARGEST_REWARD = 1e100;

static bool read_text(struct ry_json_value value, struct ry_json_value *text)
{
    struct ry_arena arena = {0};
    struct ry_str decoded;
    bool is_text =
        value.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), value, &arena, &decoded);

    ry_arena_free(&arena);
    *text = value;
    return is_text;
}

static bool read_member(struct ry_str key, struct ry_json_value value,
                        struct ry_episode_ending *ending, struct ry_error *error)
{
    if (ry_str_is(key, "response"))
        return read_text(value, &ending->response) || ry_fail(error, "`response` must be a text");
    if (ry_str_is(key, "error"))
        return read_text(value, &ending->error) || ry_fail(error, "`error` must be a text");
    if (ry_str_is(key, "reward")) {
        /* A comma or a brace follows, and ends the number. */
        ending->reward = value.type == RY_JSON_NUMBER ? strtod(value.text.data, NULL) : NAN;
        return fabs(ending->reward) <= LARGEST_REWARD ||
               ry_fail(error, "`reward` must be a finite number");
    }
    if (ry_str_is(key, "retry")) {
        ending->retries = ry_str_is(value.text, "true");
        return value.type == RY_JSON_BOOLEAN || ry_fail(error, "`retry` must be true or false");
    }
    return ry_fail(error, "the body may have `response` and `reward`, or `error` and `retry`");
}

bool ry_ending_read(struct ry_str body, struct ry_episode_ending *ending, struct ry_error *error)
{
    struct ry_json_cursor cursor = ry_json_cursor(body);
    struct ry_json_value object;

    *ending = (struct ry_episode_ending){.reward = NAN};
    if (!ry_str_trim(body).size)
        return true;
    bool is_read = ry_json_read_value(&cursor, &object);

    if (!ry_json_finish(&cursor, error))
        return false;
    if (!is_read || object.type != RY_JSON_OBJECT)
        return ry_fail(error, "expected a JSON object");
    RY_JSON_FOR_EACH (members, object.text)
        if (!read_member(ry_json_string_body(members.key), members.value, ending, error))
            return false;
    if (ending->error.type == RY_JSON_NULL)
        return !ending->retries || ry_fail(error, "`retry` needs an `error`");
    return (ending->response.type == RY_JSON_NULL && isnan(ending->reward)) ||
           ry_fail(error, "an `error` has no `response` or `reward`");
}

const char *ry_limit_name(enum ry_episode_limit limit)
{
    static const char *const names[RY_EPISODE_LIMITS] = {[RY_TURN_LIMIT] = "max_turns",
                                                         [RY_TOKEN_LIMIT] = "max_episode_tokens",
                                                         [RY_REPLY_LIMIT] = "max_tokens",
                                                         [RY_CONTEXT_LIMIT] = "context"};

    return names[limit];
}

static void append_list(struct ry_number_list *list, const struct ry_number_list *more)
{
    if (!more->count)
        return;
    ry_number_list_add(list, ry_buffer_text(&more->json));
    list->count += more->count - 1;
}

/* `last` is left with the turn's own sample. */
static void add_turn(struct ry_episodes *episodes, const struct ry_turn *turn, int64_t base,
                     struct ry_sample *last, struct ry_sample *sample)
{
    struct ry_generation *generation = &sample->generation;
    struct ry_buffer *text = &episodes->text;

    ry_sample_free(last);
    text->size = 0;
    ry_journal_read_turn(episodes->journal, turn, RY_TURN_RECORD, text);
    sample->turn_tree.failed |= text->failed || !ry_record_read(ry_buffer_text(text), last);
    for (size_t i = 0; i < ry_segment_count(last); i++) {
        struct ry_segment segment = *ry_segment_at(last, i);

        segment.first_token += generation->token_ids.count;
        ry_sample_add_segment(sample, segment);
    }
    append_list(&generation->token_ids, &last->generation.token_ids);
    append_list(&generation->logprobs, &last->generation.logprobs);
    text->size = 0;
    ry_journal_read_turn(episodes->journal, turn, RY_TURN_IDS, text);
    size_t sampled = last->generation.token_ids.json.size + (turn->reply_tokens > 0);

    ry_sequences_add_turn(
        &sample->turn_tree, base, turn->shared.tokens,
        ry_ids_as_json(ry_str_slice(ry_buffer_text(text), 0, text->size - sampled)),
        turn->reply_tokens);
    sample->turn_tree.failed |= text->failed;
    sample->turns++;
}

/* Those that were not delivered are left out, and no other has one as its base. */
static void add_turns(struct ry_episodes *episodes, const struct ry_turn_tree *tree,
                      int32_t *numbers, struct ry_sample *last, struct ry_sample *sample)
{
    ry_buffer_append_char(&sample->turn_tree, '[');
    for (int32_t i = 0; i < ry_turn_count(tree); i++) {
        const struct ry_turn *turn = ry_turn_at(tree, i);

        numbers[i] = (int32_t)sample->turns;
        if (turn->delivery != RY_UNDELIVERED)
            add_turn(episodes, turn, turn->base == RY_NO_TURN ? RY_NO_TURN : numbers[turn->base],
                     last, sample);
    }
    ry_buffer_append_char(&sample->turn_tree, ']');
}

/* The latest turn whose reply has the `response` in it, or else the last. An agent may go on to ask
 * for something else, such as a title. */
static int32_t find_answer(struct ry_episodes *episodes, const struct ry_turn_tree *tree,
                           struct ry_json_value response)
{
    struct ry_buffer wanted = {0};
    struct ry_str decoded;
    int32_t index = RY_NO_TURN;

    if (response.type && ry_json_decode(ry_scanner(), response, &episodes->arena, &decoded) &&
        ry_str_trim(decoded).size) {
        ry_json_write_string(&wanted, ry_str_trim(decoded));
        index = wanted.failed ? RY_NO_TURN : ry_tree_last_delivered(tree);
    }
    for (; index != RY_NO_TURN; index--) {
        episodes->text.size = 0;
        ry_journal_read_turn(episodes->journal, ry_turn_at(tree, index), RY_TURN_REPLY,
                             &episodes->text);
        if (ry_turn_at(tree, index)->delivery != RY_UNDELIVERED &&
            ry_str_search(ry_buffer_text(&episodes->text), 0,
                          ry_str_slice(ry_buffer_text(&wanted), 1, wanted.size - 1)) !=
                RY_NOT_FOUND)
            break;
    }
    ry_arena_reset(&episodes->arena);
    ry_buffer_free(&wanted);
    return index == RY_NO_TURN ? ry_tree_last_delivered(tree) : index;
}

static void put_conversation(struct ry_episodes *episodes, const struct ry_turn_tree *tree,
                             int32_t index, struct ry_buffer *out)
{
    bool has_cut_reply = false;
    struct ry_buffer *text = &episodes->text;

    text->size = 0;
    ry_journal_read_path(episodes->journal, tree, index, RY_TURN_MESSAGES, 0, text);
    ry_json_open(out, "messages", '[');
    ry_buffer_append(out, ry_buffer_text(text));
    ry_buffer_append_char(out, ']');
    if (index == RY_NO_TURN)
        return;
    for (int32_t next = index; next != RY_NO_TURN; next = ry_turn_at(tree, next)->parent) {
        has_cut_reply |= ry_turn_at(tree, next)->is_cut;
        index = next;
    }
    if (has_cut_reply)
        ry_json_put_bool(out, "has_cut_reply", true);
    text->size = 0;
    ry_journal_read_turn(episodes->journal, ry_turn_at(tree, index), RY_TURN_TOOLS, text);
    if (text->size)
        ry_json_put_raw(out, "agent_tools", ry_buffer_text(text));
}

static void swap(struct ry_buffer *a, struct ry_buffer *b)
{
    struct ry_buffer first = *a;

    *a = *b;
    *b = first;
}

/* What is graded: the response that the agent gave, or else the last reply. */
static void set_response(struct ry_episodes *episodes, struct ry_json_value given,
                         struct ry_sample *last, struct ry_sample *sample)
{
    struct ry_buffer *text = &episodes->text;

    if (given.type == RY_JSON_NULL) {
        swap(&sample->generation.text, &last->generation.text);
        swap(&sample->generation.tool_calls, &last->generation.tool_calls);
        swap(&sample->prompt_ending, &last->prompt_ending);
        return;
    }
    text->size = 0;
    ry_json_write_value(text, given.text);
    ry_buffer_append(&sample->generation.text,
                     ry_str_slice(ry_buffer_text(text), 1, text->size - 1));
}

void ry_episodes_read_sample(struct ry_episodes *episodes, const struct ry_episode *episode,
                             struct ry_sample *sample)
{
    const char *limit = ry_limit_name(episode->stored.limit);
    int32_t *numbers = calloc((size_t)ry_turn_count(&episode->tree) + 1, sizeof *numbers);
    struct ry_episode_ending ending;
    struct ry_sample last = {0};

    ry_ending_read(ry_buffer_text(&episode->ending), &ending, &(struct ry_error){0});
    ry_json_put_integer(&sample->episode, "attempt", (int64_t)episode->stored.attempt);
    if (limit)
        ry_json_put_text(&sample->episode, "limit", limit);
    if (numbers) {
        add_turns(episodes, &episode->tree, numbers, &last, sample);
        put_conversation(episodes, &episode->tree,
                         find_answer(episodes, &episode->tree, ending.response), &sample->episode);
    }
    set_response(episodes, ending.response, &last, sample);
    if (ending.error.type == RY_JSON_NULL)
        stpcpy(sample->generation.finish_reason, limit ? "length" : last.generation.finish_reason);
    sample->logprobs_kind = last.logprobs_kind;
    sample->engine = ry_episodes_engine(episodes, episode->origin.engine, "url");
    sample->model = ry_episodes_engine(episodes, episode->origin.engine, "model");
    episodes->view.lacks_memory |=
        !numbers || episodes->text.failed || ry_sample_lacks_memory(sample);
    ry_buffer_clear(&episodes->text);
    ry_sample_free(&last);
    free(numbers);
}
