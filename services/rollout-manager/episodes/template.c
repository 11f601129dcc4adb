#include "rollout-manager/episodes/template.h"

#include "common/json/json_write.h"
#include "rollout-manager/episodes/id_list.h"

#include <stdlib.h>

enum { LONGEST_HEADER = 24 };

enum probe {
    FIRST = RY_PROBE_FIRST,
    WITHOUT_TOOLS = RY_PROBE_WITHOUT_TOOLS,
    CALL = RY_PROBE_CALL,
    TWO_CALLS,
    THOUGHT_CALL,
    TWO_THOUGHT_CALLS,
    PARALLEL_CALLS,
    USER_AFTER_RESULT,
    USER_AFTER_THOUGHT_CALL,
    TEXT_AFTER_CALL,
    THOUGHT_TEXT_AFTER_CALL,
    TEXT,
    TWO_TEXTS,
    THOUGHT_TEXT,
    TWO_THOUGHT_TEXTS,
    INLINE_THOUGHT,
    INLINE_CHANNEL,
    FIRST_STUB,
    CALL_STUB = FIRST_STUB,
    OTHER_CALL_STUB,
    OTHER_RESULT_STUB,
    PARALLEL_STUB,
    USER_AFTER_RESULT_STUB,
    TEXT_STUB,
    OTHER_TEXT_STUB,
    OTHER_USER_STUB,
    PROBES,
};

_Static_assert((int)PROBES == (int)RY_PROBE_COUNT, "the header counts them");

/* A letter for each message after the first user's: see `message_of`. */
static const char *const CONVERSATIONS[PROBES] = {
    [FIRST] = "",
    [WITHOUT_TOOLS] = "",
    [CALL] = "ct",
    [TWO_CALLS] = "ctct",
    [THOUGHT_CALL] = "Ct",
    [TWO_THOUGHT_CALLS] = "CtCt",
    [PARALLEL_CALLS] = "ptq",
    [USER_AFTER_RESULT] = "ctu",
    [USER_AFTER_THOUGHT_CALL] = "Ctu",
    [TEXT_AFTER_CALL] = "ctau",
    [THOUGHT_TEXT_AFTER_CALL] = "CtAu",
    [TEXT] = "au",
    [TWO_TEXTS] = "auau",
    [THOUGHT_TEXT] = "Au",
    [TWO_THOUGHT_TEXTS] = "AuAu",
    [INLINE_THOUGHT] = "iu",
    [INLINE_CHANNEL] = "gu",
    [CALL_STUB] = "ct",
    [OTHER_CALL_STUB] = "dt",
    [OTHER_RESULT_STUB] = "cr",
    [PARALLEL_STUB] = "ptq",
    [USER_AFTER_RESULT_STUB] = "ctu",
    [TEXT_STUB] = "au",
    [OTHER_TEXT_STUB] = "bu",
    [OTHER_USER_STUB] = "av",
};

/* The other texts differ from these in their first and last letters, so that comparing renderings
 * shows where a text begins and ends. */
#define STAND_IN "Zebra"
#define STAND_IN_ARGUMENTS "{\"word\": \"" STAND_IN "\"}"

#define THOUGHT "Let me see what this word may mean."
enum { THOUGHT_WORDS = 8 };

static const char TOOLS[] =
    "[{\"type\": \"function\", \"function\": {\"name\": \"" RY_PROBE_TOOL "\", \"description\": "
    "\"Looks a word up.\", \"parameters\": {\"type\": \"object\", \"properties\": {\"word\": "
    "{\"type\": \"string\", \"description\": \"The word.\"}}, \"required\": [\"word\"]}}}]";

static void write_text(struct ry_buffer *out, enum ry_chat_role role, struct ry_str text)
{
    ry_json_item(out);
    ry_chat_message_write(out, &(struct ry_chat_message){.role = role, .text = text});
}

/* `calls` has room for two. */
static struct ry_chat_message message_of(char letter, struct ry_tool_call *calls)
{
    struct ry_chat_message message = {.role = RY_ROLE_ASSISTANT, .text = RY_STR("")};

    calls[0] = (struct ry_tool_call){RY_STR("call00001"), RY_STR(RY_PROBE_TOOL),
                                     letter == 'd' ? RY_STR("{\"word\": \"Quail\"}")
                                                   : RY_STR(STAND_IN_ARGUMENTS)};
    calls[1] = calls[0];
    calls[1].id = RY_STR("call00002");
    if (ry_is_upper(letter))
        message.reasoning = RY_STR(THOUGHT);
    switch (ry_to_lower(letter)) {
    case 'c': /* A call, one with another argument, and parallel ones. */
    case 'd':
    case 'p':
        message.calls = calls;
        message.call_count = letter == 'p' ? 2 : 1;
        break;
    case 't': /* A result, another, and that of the second call. */
    case 'r':
    case 'q':
        message.role = RY_ROLE_TOOL;
        message.text = letter == 'r' ? RY_STR("Bird") : RY_STR("Horse");
        message.call_id = calls[letter == 'q'].id;
        message.call_name = calls->name;
        break;
    case 'u': /* A user's message, and another. */
    case 'v':
        message.role = RY_ROLE_USER;
        message.text = letter == 'u' ? RY_STR("More") : RY_STR("Again");
        break;
    default: /* A plain reply, another, and two with their thinking in their text. */
        message.text = letter == 'b'   ? RY_STR("Quail")
                       : letter == 'i' ? RY_STR("<think>Let me see.</think>" STAND_IN)
                       : letter == 'g' ? RY_STR("<|channel>thought\nLet me see.<channel|>" STAND_IN)
                                       : RY_STR(STAND_IN);
    }
    return message;
}

bool ry_probe_write(struct ry_buffer *out, size_t index, struct ry_template_shape shape,
                    struct ry_str *tools)
{
    bool is_stub = index >= FIRST_STUB;
    struct ry_tool_call calls[2];

    if (!shape.has_tools && (index == WITHOUT_TOOLS || strpbrk(CONVERSATIONS[index], "tr")))
        return false;
    *tools = shape.has_tools && !is_stub && index != WITHOUT_TOOLS ? ry_str_of(TOOLS) : RY_STR("");
    ry_buffer_append_char(out, '[');
    if (shape.has_system && !is_stub)
        write_text(out, RY_ROLE_SYSTEM, RY_STR("Be brief."));
    write_text(out, RY_ROLE_USER, RY_STR("Hello"));
    for (const char *letter = CONVERSATIONS[index]; *letter; letter++) {
        struct ry_chat_message message = message_of(*letter, calls);

        ry_json_item(out);
        ry_chat_message_write_for_engine(out, &message);
    }
    ry_buffer_append_char(out, ']');
    return true;
}

void ry_stub_write(struct ry_buffer *out, const struct ry_chat_message *reply)
{
    struct ry_tool_call *calls = calloc(reply->call_count + 1, sizeof *calls);
    struct ry_chat_message stand_in = {.role = RY_ROLE_ASSISTANT,
                                       .text = reply->call_count ? RY_STR("") : RY_STR(STAND_IN),
                                       .calls = calls,
                                       .call_count = calls ? reply->call_count : 0};

    out->failed |= !calls;
    for (size_t i = 0; i < stand_in.call_count; i++)
        calls[i] = (struct ry_tool_call){reply->calls[i].id, reply->calls[i].name,
                                         RY_STR(STAND_IN_ARGUMENTS)};
    ry_buffer_append_char(out, '[');
    write_text(out, RY_ROLE_USER, RY_STR("Hello"));
    ry_json_item(out);
    ry_chat_message_write(out, &stand_in);
    free(calls);
}

bool ry_prompt_grows(struct ry_str prompt, struct ry_str later)
{
    return prompt.size && later.size > prompt.size &&
           ry_ids_shared_start(prompt, later) + ry_ids_last(prompt, 1).size >= prompt.size;
}

/* Whether the whole rendering ends as the stub does from `start` on. */
static bool ends_alike(struct ry_str whole, struct ry_str stub, size_t start)
{
    return stub.size > start && ry_ids_shared_end(whole, stub) >= stub.size - start;
}

/* Where the stand-in's text starts in a stub, where it ends, and where the next message's starts.
 */
struct places {
    size_t start;
    size_t end;
    size_t next;
};

/* From a stub, one with another stand-in, and one with another message after it. */
static bool find_places(const struct ry_str stubs[3], struct places *places)
{
    *places = (struct places){ry_ids_shared_start(stubs[0], stubs[1]),
                              stubs[0].size - ry_ids_shared_end(stubs[0], stubs[1]),
                              ry_ids_shared_start(stubs[0], stubs[2])};
    return stubs[1].size && places->start < places->end && places->end < places->next &&
           places->next < stubs[0].size;
}

/* A difference is not enough, as a template that drops a thought may leave its newline. */
static bool shows_thought(struct ry_str rendering, struct ry_str without)
{
    return ry_ids_count(rendering) >= ry_ids_count(without) + THOUGHT_WORDS;
}

static void set_rule(struct ry_splice_rule *rule, struct ry_str stub, struct places places)
{
    ry_buffer_append(&rule->bridge, ry_str_slice(stub, places.start, places.next));
    rule->text_size = places.end - places.start;
}

static void learn_calls(struct ry_template *template, const struct ry_str *of)
{
    struct ry_str stub = of[CALL_STUB];
    struct places places;

    if (!find_places(of + CALL_STUB, &places) || !ends_alike(of[CALL], stub, places.start) ||
        !ends_alike(of[TWO_CALLS], stub, places.start))
        return;
    set_rule(&template->after_calls, stub, places);
    template->after_calls.grows_after_result = ry_prompt_grows(of[CALL], of[TWO_CALLS]);
    template->after_calls.only_grows =
        ry_prompt_grows(of[FIRST], of[CALL]) && template->after_calls.grows_after_result;
    template->after_calls.keeps_thinking = shows_thought(of[THOUGHT_CALL], of[CALL]) &&
                                           ry_prompt_grows(of[FIRST], of[THOUGHT_CALL]) &&
                                           ry_prompt_grows(of[THOUGHT_CALL], of[TWO_THOUGHT_CALLS]);
    template->splices_parallel_calls =
        ends_alike(of[PARALLEL_CALLS], of[PARALLEL_STUB], places.start);
    template->splices_user_after_results =
        ends_alike(of[USER_AFTER_RESULT], of[USER_AFTER_RESULT_STUB], places.start);
}

static void learn_texts(struct ry_template *template, const struct ry_str *of)
{
    struct ry_str stub = of[TEXT_STUB];
    bool has_calls = of[CALL].size > 0;
    struct places places;

    if (!find_places(of + TEXT_STUB, &places) || !ends_alike(of[TEXT], stub, places.start) ||
        !ends_alike(of[TWO_TEXTS], stub, places.start) ||
        (has_calls && !ends_alike(of[TEXT_AFTER_CALL], stub, places.start)))
        return;
    set_rule(&template->after_text, stub, places);
    template->after_text.grows_after_result = ry_prompt_grows(of[CALL], of[TEXT_AFTER_CALL]);
    template->after_text.only_grows = ry_prompt_grows(of[FIRST], of[TEXT]) &&
                                      ry_prompt_grows(of[TEXT], of[TWO_TEXTS]) &&
                                      (!has_calls || template->after_text.grows_after_result);
    template->after_text.keeps_thinking =
        shows_thought(of[THOUGHT_TEXT], of[TEXT]) && ry_prompt_grows(of[FIRST], of[THOUGHT_TEXT]) &&
        ry_prompt_grows(of[THOUGHT_TEXT], of[TWO_THOUGHT_TEXTS]) &&
        (!has_calls || (ry_prompt_grows(of[THOUGHT_CALL], of[THOUGHT_TEXT_AFTER_CALL]) &&
                        shows_thought(of[USER_AFTER_THOUGHT_CALL], of[USER_AFTER_RESULT])));
}

static bool differs(struct ry_str rendering, struct ry_str other)
{
    return rendering.size && other.size && !ry_str_equal(rendering, other);
}

/* What a prompt has after its last message's text. `other` ends with another text. */
static struct ry_str header_of(struct ry_str prompt, struct ry_str other)
{
    return ry_ids_last(ry_str_from(prompt, prompt.size - ry_ids_shared_end(prompt, other)),
                       LONGEST_HEADER);
}

bool ry_template_learn(struct ry_template *template, struct ry_template_shape shape,
                       const struct ry_str renderings[RY_PROBE_COUNT])
{
    const struct ry_str *of = renderings;

    *template = (struct ry_template){
        .drops_tools = shape.has_tools && ry_str_equal(of[FIRST], of[WITHOUT_TOOLS]),
        .knows_thinking = differs(of[THOUGHT_CALL], of[CALL]) ||
                          differs(of[THOUGHT_TEXT], of[TEXT]) ||
                          (of[TEXT].size && (ry_str_equal(of[INLINE_THOUGHT], of[TEXT]) ||
                                             ry_str_equal(of[INLINE_CHANNEL], of[TEXT])))};
    learn_calls(template, of);
    learn_texts(template, of);
    ry_buffer_append(&template->headers[0], header_of(of[FIRST], of[TEXT]));
    ry_buffer_append(&template->headers[1], header_of(of[CALL], of[OTHER_RESULT_STUB]));
    return !template->headers[0].failed && !template->headers[1].failed &&
           !template->after_calls.bridge.failed && !template->after_text.bridge.failed;
}

void ry_template_free(struct ry_template *template)
{
    ry_buffer_free(&template->after_calls.bridge);
    ry_buffer_free(&template->after_text.bridge);
    ry_buffer_free(&template->headers[0]);
    ry_buffer_free(&template->headers[1]);
}

/* Whether the whole rendering would still begin with the earlier prompts and replies. */
static bool keeps_history(const struct ry_splice_rule *rule, const struct ry_reply_end *end)
{
    bool grows = end->follows_result ? rule->grows_after_result : rule->only_grows;

    return end->keeps_thinking || (end->has_thinking ? rule->keeps_thinking : grows);
}

/* Whether the messages are of a kind that was probed. */
static bool is_probed(const struct ry_template *template, const struct ry_chat_message *messages,
                      size_t count)
{
    size_t calls = messages->call_count;
    size_t results = 0;

    while (1 + results < count && messages[1 + results].role == RY_ROLE_TOOL)
        results++;
    size_t others = count - 1 - results;

    return results == calls && (calls < 2 || template->splices_parallel_calls) &&
           (!others || (others == 1 && messages[count - 1].role == RY_ROLE_USER &&
                        (!calls || template->splices_user_after_results)));
}

bool ry_splice_plan(const struct ry_template *template, const struct ry_chat_message *messages,
                    size_t count, const struct ry_reply_end *end, struct ry_splice *splice)
{
    const struct ry_splice_rule *rule =
        messages->call_count ? &template->after_calls : &template->after_text;
    struct ry_str bridge = ry_buffer_text(&rule->bridge);

    if (!bridge.size || !keeps_history(rule, end))
        return false;
    for (size_t i = 1; i < count; i++)
        if (messages[i].role == RY_ROLE_USER && !keeps_history(&template->after_text, end))
            return false;
    size_t stop =
        end->has_stopped ? ry_ids_find(bridge, rule->text_size, end->last_id) : RY_NOT_FOUND;
    bool is_stop_token = end->has_stopped && !end->may_be_text;

    /* A stop text may well be a newline, which is in most bridges too. */
    splice->lacks_stop_token =
        stop == RY_NOT_FOUND || !(is_stop_token || stop == rule->text_size || messages->call_count);
    if (splice->lacks_stop_token)
        stop = rule->text_size;
    splice->anchor = ry_str_slice(bridge, 0, stop + ry_ids_skip(ry_str_from(bridge, stop), 1));
    splice->is_probed = is_probed(template, messages, count);
    return !splice->lacks_stop_token || (!is_stop_token && !messages->call_count);
}

struct ry_str ry_splice_cut(struct ry_splice splice, struct ry_str rendering)
{
    size_t at = ry_ids_find(rendering, 0, splice.anchor);

    return at == RY_NOT_FOUND ? RY_STR("")
                              : ry_str_from(rendering, at + splice.anchor.size -
                                                           ry_ids_last(splice.anchor, 1).size);
}
