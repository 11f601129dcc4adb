#include "reward-verifier/judge/question.h"

#include "reward-verifier/json_texts.h"
#include "reward-verifier/judge/quote.h"

#include <inttypes.h>
#include <stdio.h>

static struct ry_str text_of(struct ry_json_value value, struct ry_arena *arena)
{
    return value.type == RY_JSON_NULL ? RY_STR("") : ry_json_as_text(value, arena);
}

/* A string, or a list of parts of which only the texts are kept. */
static void append_content(struct ry_buffer *out, struct ry_json_value content,
                           struct ry_arena *arena)
{
    if (content.type != RY_JSON_ARRAY) {
        ry_buffer_append(out, text_of(content, arena));
        return;
    }
    struct ry_json_cursor cursor = ry_json_cursor(content.text);

    for (struct ry_json_items parts = ry_json_enter(&cursor); ry_json_next(&cursor, &parts);) {
        ry_buffer_append(out, text_of(ry_json_member(parts.value, "text"), arena));
        ry_buffer_append_char(out, '\n');
    }
}

/* Empty for token ids, which a judge cannot read. */
static struct ry_str prompt_text(struct ry_str json, struct ry_arena *arena)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);
    struct ry_json_value prompt;
    struct ry_buffer text = {0};
    size_t count = 0;
    size_t label_size = 0;

    if (!json.size || !ry_json_read_value(&cursor, &prompt))
        return RY_STR("");
    if (prompt.type != RY_JSON_ARRAY)
        return text_of(prompt, arena);
    cursor = ry_json_cursor(prompt.text);
    for (struct ry_json_items items = ry_json_enter(&cursor); ry_json_next(&cursor, &items);) {
        if (items.value.type != RY_JSON_OBJECT)
            continue;
        ry_buffer_format(&text, "%s%.*s: ", count++ ? "\n\n" : "",
                         RY_STR_ARG(text_of(ry_json_member(items.value, "role"), arena)));
        label_size = text.size;
        append_content(&text, ry_json_member(items.value, "content"), arena);
    }
    return ry_str_from(ry_arena_take(arena, &text), count == 1 ? label_size : 0);
}

/* False if all of them are blank. */
static bool quote_each(struct ry_buffer *out, struct ry_str tag, const struct ry_str *texts,
                       size_t count)
{
    bool has_any = false;

    for (size_t i = 0; i < count; i++) {
        if (!ry_str_trim(texts[i]).size)
            continue;
        ry_buffer_append(out, has_any ? RY_STR("\n") : RY_STR(""));
        ry_quote(out, tag, ry_str_trim(texts[i]));
        has_any = true;
    }
    return has_any;
}

static bool fill(struct ry_buffer *out, const struct ry_slot *slot, const struct ry_row *row,
                 struct ry_str answer, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_str tag = slot->key ? ry_str_of(slot->key) : slot->name;
    struct ry_str text = row->extra_info;

    if (slot->kind == RY_SLOT_RESPONSE || slot->kind == RY_SLOT_ANSWER) {
        ry_quote(out, tag, slot->kind == RY_SLOT_ANSWER ? answer : row->response);
        return true;
    }
    if (slot->kind == RY_SLOT_GOLD)
        return quote_each(out, tag, row->golds, row->gold_count) || slot->is_optional ||
               ry_fail(error, "the gold answer is empty");
    if (slot->kind == RY_SLOT_QUESTION)
        text = prompt_text(row->prompt, arena);
    else if (slot->key)
        text = text_of(ry_json_member(ry_json_object_in(row->extra_info), slot->key), arena);
    return quote_each(out, tag, &text, 1) || slot->is_optional ||
           ry_fail(error, "the row has nothing for the template's {{%.*s}}%s",
                   RY_STR_ARG(slot->name),
                   slot->kind == RY_SLOT_QUESTION ? ", which is its prompt" : "");
}

/* A judge may repeat what it was shown, so the verdict goes under a name that is not in there. */
static void name_member(struct ry_question *question, struct ry_str shown)
{
    const char *usual = question->wants_score ? "grade_score" : "grade_verdict";
    uint64_t suffix = ry_hash_text(RY_HASH_SEED, shown);

    snprintf(question->member, sizeof question->member, "%s", usual);
    while (ry_str_find(shown, 0, question->member) != RY_NOT_FOUND)
        snprintf(question->member, sizeof question->member, "%s_%08" PRIx32, usual,
                 (uint32_t)suffix++);
}

static void append_request(struct ry_buffer *out, const struct ry_question *question)
{
    ry_buffer_format(out,
                     "Reply with one JSON object and nothing else. Its member \"reason\" is one or "
                     "two sentences. Its member \"%s\" is %s.",
                     question->member,
                     question->wants_score ? "a number from 0 to 1"
                                           : "either \"correct\" or \"incorrect\"");
}

bool ry_question_make(const struct ry_template *template, const struct ry_row *row,
                      struct ry_str answer, struct ry_arena *arena, struct ry_question *question,
                      struct ry_error *error)
{
    struct ry_buffer filled = {0};
    struct ry_buffer whole = {0};
    size_t request_at = RY_NOT_FOUND;

    for (size_t i = 0; i < template->count; i++) {
        const struct ry_slot *slot = &template->slots[i];

        ry_buffer_append(&filled, slot->before);
        if (slot->kind >= RY_SLOT_ASK_VERDICT) {
            request_at = filled.size;
        } else if (!fill(&filled, slot, row, answer, arena, error)) {
            ry_buffer_free(&filled);
            return false;
        }
    }
    ry_buffer_append(&filled, template->ending);
    struct ry_str shown = ry_arena_take(arena, &filled);

    question->wants_score = template->has[RY_SLOT_ASK_SCORE];
    name_member(question, shown);
    ry_buffer_append(&whole, request_at == RY_NOT_FOUND ? ry_str_trim(shown)
                                                        : ry_str_slice(shown, 0, request_at));
    ry_buffer_append(&whole, request_at == RY_NOT_FOUND ? RY_STR("\n\n") : RY_STR(""));
    append_request(&whole, question);
    ry_buffer_append(&whole, ry_str_from(shown, request_at));
    question->text = ry_str_trim(ry_arena_take(arena, &whole));
    return !arena->failed || ry_fail(error, "out of memory");
}
