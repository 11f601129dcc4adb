#include "reward-verifier/scorers/judge/question.h"

#include "common/json/json_texts.h"
#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/core/prompt_text.h"
#include "reward-verifier/scorers/judge/quote.h"

#include <inttypes.h>
#include <stdio.h>

/* False if all of them are missing. */
static bool quote_golds(struct ry_buffer *out, struct ry_str tag, const struct ry_row *row)
{
    bool has_any = false;

    for (size_t i = 0; i < row->gold_count; i++) {
        if (ry_gold_is_missing(row->golds[i]))
            continue;
        ry_buffer_append(out, has_any ? RY_STR("\n") : RY_STR(""));
        ry_quote(out, tag, ry_str_trim(row->golds[i]));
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
        return quote_golds(out, tag, row) || slot->is_optional || ry_fail(error, RY_MISSING_GOLD);
    if (slot->kind == RY_SLOT_QUESTION)
        text = ry_prompt_text(row->prompt, arena);
    else if (slot->key)
        text = ry_json_text_or_empty(ry_json_member(ry_json_object_in(row->extra_info), slot->key),
                                     arena);
    text = ry_str_trim(text);
    if (text.size)
        ry_quote(out, tag, text);
    return text.size || slot->is_optional ||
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

bool ry_question_make(const struct ry_judge_template *template, const struct ry_row *row,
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

    *question = (struct ry_question){.wants_score = template->has[RY_SLOT_ASK_SCORE]};
    name_member(question, shown);
    ry_buffer_append(&whole, request_at == RY_NOT_FOUND ? ry_str_trim(shown)
                                                        : ry_str_slice(shown, 0, request_at));
    ry_buffer_append(&whole, request_at == RY_NOT_FOUND ? RY_STR("\n\n") : RY_STR(""));
    append_request(&whole, question);
    ry_buffer_append(&whole, ry_str_from(shown, request_at));
    question->text = ry_str_trim(ry_arena_take(arena, &whole));
    return !arena->failed || ry_fail(error, "out of memory");
}
