#include "common/scoring/chat_marks.h"

enum { LONGEST_NAME = 48, LONGEST_PREFILL = 256 };

enum family {
    THINK = 1,
    THINKING,
    THOUGHT,
    HARMONY,
    MISTRAL,
    KIMI,
    KIMI_K3,
    GEMMA,
    MEDGEMMA,
    COHERE,
    APERTUS,
    OPEN_THOUGHTS,
    APRIEL,
};

struct row {
    struct ry_str text;
    enum ry_mark_kind kind;
    int family;
};

/* clang-format off */
#define MARK(kind, text) {{text, sizeof(text) - 1}, RY_MARK_##kind, 0}
#define THINKS(family, start, end) \
    {{start, sizeof(start) - 1}, RY_MARK_THINK_START, family}, \
    {{end, sizeof(end) - 1}, RY_MARK_THINK_END, family}
/* clang-format on */

/* The first match counts, so a mark comes before any that is its prefix. */
static const struct row marks[] = {
    THINKS(THINK, "<think>", "</think>"),
    THINKS(THINKING, "<thinking>", "</thinking>"),
    THINKS(THOUGHT, "<thought>", "</thought>"), /* EXAONE Deep */
    THINKS(THOUGHT, "<Thought>", "</Thought>"), /* Marco-o1 */
    THINKS(HARMONY, "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    THINKS(HARMONY, "<|channel|>analysis", "<|channel|>final"),
    THINKS(HARMONY, "<|channel|>commentary", "assistantfinal"), /* Decoded without its tokens. */
    THINKS(MISTRAL, "[THINK]", "[/THINK]"),
    THINKS(KIMI, "◁think▷", "◁/think▷"),
    THINKS(KIMI_K3, "<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    THINKS(GEMMA, "<|channel>thought", "<channel|>"),
    THINKS(MEDGEMMA, "<unused94>thought", "<unused95>"),
    THINKS(COHERE, "<|START_THINKING|>", "<|END_THINKING|>"),
    THINKS(APERTUS, "<|inner_prefix|>", "<|inner_suffix|>"),
    THINKS(OPEN_THOUGHTS, "<|begin_of_thought|>", "<|end_of_thought|>"),
    {{"[BEGIN FINAL RESPONSE]", sizeof "[BEGIN FINAL RESPONSE]" - 1}, RY_MARK_THINK_END, APRIEL},

    MARK(ASSISTANT, "<|im_start|>assistant<|im_sep|>"),
    MARK(ASSISTANT, "<|im_start|>assistant"),
    MARK(ASSISTANT, "<|im_assistant|>assistant<|im_middle|>"),
    MARK(ASSISTANT, "<|start_header_id|>assistant<|end_header_id|>"),
    MARK(ASSISTANT, "<|header_start|>assistant<|header_end|>"),
    MARK(ASSISTANT, "<|start_of_role|>assistant<|end_of_role|>"),
    MARK(ASSISTANT, "<|start|>assistant"),
    MARK(ASSISTANT, "<|assistant|>"),
    MARK(ASSISTANT, "<|assistant_start|>"),
    MARK(ASSISTANT, "<|CHATBOT_TOKEN|>"),
    MARK(ASSISTANT, "<｜Assistant｜>"),
    MARK(ASSISTANT, "<｜tool▁outputs▁end｜>"),
    MARK(ASSISTANT, "<｜tool▁output▁end｜>"),
    MARK(ASSISTANT, "<start_of_turn>model"),
    MARK(ASSISTANT, "<|turn>model"),
    MARK(ASSISTANT, "</tool_response>"),
    MARK(ASSISTANT, "[|assistant|]"),
    MARK(ASSISTANT, "[/INST]"),
    MARK(ASSISTANT, "[/TOOL_RESULTS]"),

    MARK(TURN_END, "<|im_end|>"),
    MARK(TURN_END, "<|im_start|>"),
    MARK(TURN_END, "<|eot_id|>"),
    MARK(TURN_END, "<|eom_id|>"),
    MARK(TURN_END, "<|start_header_id|>"),
    MARK(TURN_END, "<|eot|>"),
    MARK(TURN_END, "<|eom|>"),
    MARK(TURN_END, "<|start_of_role|>"),
    MARK(TURN_END, "<|end|>"),
    MARK(TURN_END, "<|call|>"),
    MARK(TURN_END, "<|start|>"),
    MARK(TURN_END, "<|user|>"),
    MARK(TURN_END, "<|system|>"),
    MARK(TURN_END, "<|observation|>"),
    MARK(TURN_END, "<|assistant_end|>"),
    MARK(TURN_END, "<|END_OF_TURN_TOKEN|>"),
    MARK(TURN_END, "<|close|>response<|sep|>"),
    MARK(TURN_END, "<｜User｜>"),
    MARK(TURN_END, "<end_of_turn>"),
    MARK(TURN_END, "<start_of_turn>"),
    MARK(TURN_END, "<turn|>"),
    MARK(TURN_END, "<|turn>"),
    MARK(TURN_END, "<tool_response>"),
    MARK(TURN_END, "[|endofturn|]"),
    MARK(TURN_END, "[|user|]"),
    MARK(TURN_END, "[INST]"),
    MARK(TURN_END, "[EOT]"),
    MARK(TURN_END, "[END FINAL RESPONSE]"),
    /* These two families end a call of a tool with their end of text. */
    MARK(TURN_END, "<｜end▁of▁sentence｜><｜tool▁output"),
    MARK(TURN_END, "</s>[TOOL_RESULTS]"),

    MARK(TEXT_END, "<|endoftext|>"),
    MARK(TEXT_END, "<|end_of_text|>"),
    MARK(TEXT_END, "<|end_of_sentence|>"),
    MARK(TEXT_END, "<｜end▁of▁sentence｜>"),
    MARK(TEXT_END, "<|return|>"),
    MARK(TEXT_END, "<|eos|>"),
    MARK(TEXT_END, "</s>"),
    MARK(TEXT_END, "<eos>"),
    MARK(TEXT_END, "<EOS_TOKEN>"),
    MARK(TEXT_END, "<seed:eos>"),
    MARK(TEXT_END, "[EOS]"),
    MARK(TEXT_END, "[e~["),

    MARK(BOX_START, "<|begin_of_box|>"),
    MARK(BOX_END, "<|end_of_box|>"),

    MARK(OTHER, "<|open|>response<|sep|>"),
    MARK(OTHER, "<pad>"),
    MARK(OTHER, "[PAD]"),
};

const char *const ry_thinking_tokens[] = {"<think>",
                                          "</think>",
                                          "<thinking>",
                                          "</thinking>",
                                          "<thought>",
                                          "</thought>",
                                          "<seed:think>",
                                          "</seed:think>",
                                          "<mm:think>",
                                          "</mm:think>",
                                          "<|channel|>",
                                          "<|message|>",
                                          "<|start|>",
                                          "<|end|>",
                                          "[THINK]",
                                          "[/THINK]",
                                          "<|open|>",
                                          "<|close|>",
                                          "<|sep|>",
                                          "<|channel>",
                                          "<channel|>",
                                          "<unused94>",
                                          "<unused95>",
                                          "<|START_THINKING|>",
                                          "<|END_THINKING|>",
                                          "<|inner_prefix|>",
                                          "<|inner_suffix|>",
                                          "<|begin_of_thought|>",
                                          "<|end_of_thought|>",
                                          NULL};

/* The rows with each second byte, in order, as lists of their numbers from 1. */
static uint8_t first_rows[256];
static uint8_t next_rows[RY_COUNT(marks)];

__attribute__((constructor)) static void index_marks(void)
{
    _Static_assert(RY_COUNT(marks) <= UINT8_MAX, "a row's number is a byte");
    for (size_t row = RY_COUNT(marks); row-- > 0;) {
        uint8_t *first = &first_rows[(unsigned char)marks[row].text.data[1]];

        next_rows[row] = *first;
        *first = (uint8_t)(row + 1);
    }
}

/* <seed:think>, </mm:think>. */
static struct ry_mark named_thinking(struct ry_str text)
{
    bool is_end = ry_str_at(text, 1) == '/';
    size_t colon = ry_str_skip(text, 1 + is_end, ry_is_alnum);

    if (!ry_str_has_at(text, colon, ":think>"))
        return (struct ry_mark){0};
    return (struct ry_mark){is_end ? RY_MARK_THINK_END : RY_MARK_THINK_START, THINK,
                            colon + strlen(":think>")};
}

static struct ry_mark unlisted_token(struct ry_str text)
{
    size_t end = ry_str_has_at(text, 0, "<|") || ry_str_has_at(text, 0, "<｜")
                     ? ry_str_find(text, 0, ">")
                     : RY_NOT_FOUND;
    struct ry_str token = ry_str_slice(text, 0, end + 1);

    /* The bar at both ends tells it from "0<|x|, y>0". */
    if (!ry_str_ends_with(token, "|>") && !ry_str_ends_with(token, "｜>"))
        return (struct ry_mark){0};
    return (struct ry_mark){.kind = RY_MARK_OTHER, .size = token.size};
}

struct ry_mark ry_mark_at(struct ry_str text, size_t at)
{
    text = ry_str_slice(text, at, at + RY_LONGEST_MARK);

    if (!ry_may_start_mark(text, 0))
        return (struct ry_mark){0};
    for (size_t next = first_rows[(unsigned char)text.data[1]]; next; next = next_rows[next - 1]) {
        const struct row *row = &marks[next - 1];

        if (ry_str_at(text, 2) == row->text.data[2] &&
            ry_str_equal(row->text, ry_str_slice(text, 0, row->text.size)))
            return (struct ry_mark){row->kind, row->family, row->text.size};
    }
    if (text.data[0] != '<')
        return (struct ry_mark){0};
    text = ry_str_slice(text, 0, LONGEST_NAME);
    struct ry_mark named = named_thinking(text);

    return named.size ? named : unlisted_token(text);
}

int ry_thinking_opened_by(struct ry_str prompt)
{
    int family = 0;
    bool starts_turn;

    prompt = ry_str_trim(prompt);
    starts_turn = prompt.size <= LONGEST_PREFILL;
    if (ry_str_ends_with(prompt, "Here are my reasoning steps:"))
        return APRIEL;

    /* Instructions name the marks too, so a start counts only at the very end, or where it opens
     * the assistant's turn and some first words follow. */
    for (size_t at = prompt.size - ry_min(prompt.size, LONGEST_PREFILL); at < prompt.size;) {
        struct ry_mark mark =
            ry_is_one_of(prompt.data[at], "<[\xE2") ? ry_mark_at(prompt, at) : (struct ry_mark){0};

        if (mark.kind == RY_MARK_THINK_START && (starts_turn || at + mark.size == prompt.size))
            family = mark.family;
        else if (mark.size && mark.kind != RY_MARK_OTHER)
            family = 0;
        starts_turn =
            mark.kind == RY_MARK_ASSISTANT || (starts_turn && ry_is_space(prompt.data[at]));
        at += ry_max(mark.size, 1);
    }
    return family;
}
