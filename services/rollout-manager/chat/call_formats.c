/* The grammar of each family's tool calls, as its chat template renders them. Each rule starts
 * after the format's opener, and space may stand between its parts. */
#include "rollout-manager/chat/bare_arguments.h"
#include "rollout-manager/chat/harmony.h"
#include "rollout-manager/chat/literals.h"
#include "rollout-manager/chat/reply_text.h"

static bool take_arguments(struct ry_call_reader *reader, struct ry_str name)
{
    struct ry_json_value arguments;

    return ry_call_take_json(reader, &arguments) && ry_call_add(reader, name, arguments.text);
}

/* json-call = {"name": NAME, "arguments" | "parameters": OBJECT}
 * A key that is misspelled or repeated makes it malformed, and not a call without arguments. */
static bool take_json_call(struct ry_call_reader *reader, bool needs_arguments)
{
    struct ry_json_value call;
    struct ry_str name = {0};
    struct ry_str arguments = {0};

    if (!ry_call_take_json(reader, &call) || call.type != RY_JSON_OBJECT)
        return false;
    RY_JSON_FOR_EACH (member, call.text) {
        struct ry_str key = ry_json_string_body(member.key);

        if (ry_str_is(key, "name") && !name.data && member.value.type == RY_JSON_STRING)
            name = ry_json_string_body(member.value);
        else if ((ry_str_is(key, "arguments") || ry_str_is(key, "parameters")) && !arguments.data)
            arguments = member.value.text;
        else if (!ry_str_is(key, "id") && !ry_str_is(key, "type"))
            return false;
    }
    return (arguments.data || !needs_arguments) &&
           ry_call_add(reader, name, arguments.data ? arguments : RY_STR("{}"));
}

/* hermes = json-call "</tool_call>" */
static bool read_hermes(struct ry_call_reader *reader)
{
    return take_json_call(reader, false) && ry_call_take(reader, "</tool_call>");
}

static bool is_key(struct ry_str text)
{
    return text.size && !memchr(text.data, '<', text.size) && !memchr(text.data, '\n', text.size);
}

/* Whether a value was never closed, and so has taken in the next argument. */
static bool runs_on(struct ry_str value, const char *next_opener)
{
    return ry_str_find(value, 0, next_opener) != RY_NOT_FOUND;
}

static struct ry_str without_outer_newlines(struct ry_str text)
{
    text = ry_str_from(text, ry_str_at(text, 0) == '\n');
    return ry_str_slice(text, 0, text.size - ry_str_ends_with(text, "\n"));
}

/* qwen-xml = "<function=" NAME ">" { "<parameter=" KEY ">" VALUE "</parameter>" } "</function>"
 *            "</tool_call>" */
static bool read_qwen_xml(struct ry_call_reader *reader)
{
    struct ry_str name;
    struct ry_str key;
    struct ry_str value;
    bool is_sound = true;

    if (!ry_call_take(reader, "<function=") || !ry_call_take_name(reader, &name) ||
        !ry_call_take(reader, ">"))
        return false;
    struct ry_bare_arguments arguments = ry_bare_arguments(reader, name);

    while (is_sound && ry_call_take(reader, "<parameter="))
        is_sound = ry_call_take_until(reader, ">", &key) && is_key(key) &&
                   ry_call_take_until(reader, "</parameter>", &value) &&
                   !runs_on(value, "\n<parameter=") &&
                   ry_bare_argument_add(&arguments, key, without_outer_newlines(value));
    return ry_bare_arguments_finish(reader, &arguments,
                                    is_sound && ry_call_take(reader, "</function>") &&
                                        ry_call_take(reader, "</tool_call>"));
}

/* glm = NAME { "<arg_key>" KEY "</arg_key>" "<arg_value>" VALUE "</arg_value>" } "</tool_call>" */
static bool read_glm(struct ry_call_reader *reader)
{
    struct ry_str name;
    struct ry_str key;
    struct ry_str value;
    bool is_sound = true;

    if (!ry_call_take_name(reader, &name))
        return false;
    struct ry_bare_arguments arguments = ry_bare_arguments(reader, name);

    while (is_sound && ry_call_take(reader, "<arg_key>"))
        is_sound = ry_call_take_until(reader, "</arg_key>", &key) && is_key(ry_str_trim(key)) &&
                   ry_call_take(reader, "<arg_value>") &&
                   ry_call_take_until(reader, "</arg_value>", &value) &&
                   !runs_on(value, "<arg_value>") &&
                   ry_bare_argument_add(&arguments, ry_str_trim(key), value);
    return ry_bare_arguments_finish(reader, &arguments,
                                    is_sound && ry_call_take(reader, "</tool_call>"));
}

/* llama = [ "<|python_tag|>" ] json-call { [ ";" ] json-call }
 * Nothing else marks a call, so an answer such as {"name": "Ada"} must not be one. */
static bool read_llama(struct ry_call_reader *reader)
{
    ry_call_take(reader, "<|python_tag|>");
    do {
        if (!take_json_call(reader, true))
            return false;
        ry_call_take(reader, ";");
        reader->at = ry_str_skip(reader->text, reader->at, ry_is_space);
    } while (ry_str_at(reader->text, reader->at) == '{');
    return true;
}

/* mistral = "[" json-call { "," json-call } "]" | NAME [ "[CALL_ID]" ID ] "[ARGS]" OBJECT */
static bool read_mistral(struct ry_call_reader *reader)
{
    struct ry_str name;
    struct ry_str id;

    if (!ry_call_take(reader, "["))
        return ry_call_take_name(reader, &name) &&
               (!ry_call_take(reader, "[CALL_ID]") || ry_call_take_name(reader, &id)) &&
               ry_call_take(reader, "[ARGS]") && take_arguments(reader, name);
    do {
        if (!take_json_call(reader, false))
            return false;
    } while (ry_call_take(reader, ","));
    return ry_call_take(reader, "]");
}

/* deepseek-call = "function" SEP NAME "```json" OBJECT "```" | NAME SEP OBJECT */
static bool take_deepseek_call(struct ry_call_reader *reader)
{
    struct ry_str name;

    if (!ry_call_take_name(reader, &name) || !ry_call_take(reader, "<｜tool▁sep｜>"))
        return false;
    if (ry_str_at(reader->text, ry_str_skip(reader->text, reader->at, ry_is_space)) == '{')
        return take_arguments(reader, name);
    return ry_str_is(name, "function") && ry_call_take_name(reader, &name) &&
           ry_call_take(reader, "```json") && take_arguments(reader, name) &&
           ry_call_take(reader, "```");
}

/* deepseek = CALL-BEGIN deepseek-call CALL-END { CALL-BEGIN deepseek-call CALL-END } CALLS-END */
static bool read_deepseek(struct ry_call_reader *reader)
{
    do {
        if (!ry_call_take(reader, "<｜tool▁call▁begin｜>") || !take_deepseek_call(reader) ||
            !ry_call_take(reader, "<｜tool▁call▁end｜>"))
            return false;
    } while (!ry_call_take(reader, "<｜tool▁calls▁end｜>"));
    return true;
}

/* gemma = "call:" gemma-call "<tool_call|>" */
static bool read_gemma(struct ry_call_reader *reader)
{
    return ry_call_take(reader, "call:") && ry_take_gemma_call(reader) &&
           ry_call_take(reader, "<tool_call|>");
}

/* lfm = "[" python-call { "," python-call } "]" "<|tool_call_end|>" */
static bool read_lfm(struct ry_call_reader *reader)
{
    if (!ry_call_take(reader, "["))
        return false;
    do {
        if (!ry_take_python_call(reader))
            return false;
    } while (ry_call_take(reader, ","));
    return ry_call_take(reader, "]") && ry_call_take(reader, "<|tool_call_end|>");
}

/* olmo = python-call { python-call } "</function_calls>" */
static bool read_olmo(struct ry_call_reader *reader)
{
    do {
        if (!ry_take_python_call(reader))
            return false;
    } while (!ry_call_take(reader, "</function_calls>"));
    return true;
}

const struct ry_call_format ry_call_formats[] = {
    {"hermes", RY_CALLS_ANYWHERE, "<tool_call>", read_hermes},
    {"qwen-xml", RY_CALLS_ANYWHERE, "<tool_call>", read_qwen_xml},
    {"glm", RY_CALLS_ANYWHERE, "<tool_call>", read_glm},
    {"llama", RY_CALLS_ALONE, "assistant<|end_header_id|>", read_llama},
    {"mistral", RY_CALLS_ANYWHERE, "[TOOL_CALLS]", read_mistral},
    {"deepseek", RY_CALLS_ANYWHERE, "<｜tool▁calls▁begin｜>", read_deepseek},
    {"harmony", RY_CALLS_IN_HARMONY, RY_HARMONY_START, ry_harmony_read_call},
    {"gemma", RY_CALLS_ANYWHERE, "<|tool_call>", read_gemma},
    {"lfm", RY_CALLS_ANYWHERE, "<|tool_call_start|>", read_lfm},
    {"olmo", RY_CALLS_ANYWHERE, "<function_calls>", read_olmo},
};

const size_t ry_call_format_count = RY_COUNT(ry_call_formats);

const char RY_CALL_FORMAT_NAMES[] =
    "hermes, qwen-xml, glm, llama, mistral, deepseek, harmony, gemma, lfm, olmo";

const char *const ry_call_tokens[] = {"<tool_call>",
                                      "</tool_call>",
                                      "<arg_key>",
                                      "</arg_key>",
                                      "<arg_value>",
                                      "</arg_value>",
                                      "<|python_tag|>",
                                      "[TOOL_CALLS]",
                                      "[CALL_ID]",
                                      "[ARGS]",
                                      "<｜tool▁calls▁begin｜>",
                                      "<｜tool▁calls▁end｜>",
                                      "<｜tool▁call▁begin｜>",
                                      "<｜tool▁call▁end｜>",
                                      "<｜tool▁sep｜>",
                                      "<|start|>",
                                      "<|channel|>",
                                      "<|constrain|>",
                                      "<|message|>",
                                      "<|end|>",
                                      "<|tool_call>",
                                      "<tool_call|>",
                                      RY_GEMMA_QUOTE,
                                      "<|tool_call_start|>",
                                      "<|tool_call_end|>",
                                      "<function_calls>",
                                      "</function_calls>",
                                      NULL};
