/* Search-R1's exact match. */
#include "common/json/json_texts.h"
#include "reward-verifier/scorers/profiles/profiles.h"
#include "reward-verifier/scorers/profiles/qa_words.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { MOST_TAGS = 10 };

static const double REWARD_WITH_TOO_MANY_TAGS = 0.25;

/* Blocks are found from the front, so an opening tag inside one is part of its text. */
static struct ry_str last_block(struct ry_str text)
{
    struct ry_str block = {0};

    for (size_t open, close = 0; (open = ry_str_find(text, close, "<answer>")) != RY_NOT_FOUND &&
                                 (close = ry_str_find(text, open, "</answer>")) != RY_NOT_FOUND;)
        block = ry_str_slice(text, open + strlen("<answer>"), close);
    return block;
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct ry_str *targets = row->golds;
    size_t count = row->gold_count;
    struct ry_str block = last_block(row->response);
    bool matches = false;

    (void)state, (void)explanation;
    if (row->gold_is_object) {
        struct ry_json_value target = ry_json_member(ry_json_object_in(row->golds[0]), "target");
        struct ry_texts texts = ry_json_as_texts(target, arena);

        if (target.type == RY_JSON_NULL)
            return ry_result_error("the gold answer is an object without a \"target\"");
        targets = texts.items;
        count = texts.count;
    }
    if (ry_golds_are_missing(targets, count))
        return ry_result_error(RY_MISSING_GOLD);
    if (!block.data)
        return ry_result_no_answer("no <answer> block");
    struct ry_str words = ry_qa_words(block, arena);

    for (size_t i = 0; i < count && !matches; i++)
        matches = ry_str_equal(words, ry_qa_words(targets[i], arena));
    struct ry_result result = ry_result_of_match(matches, ry_py_strip(block));

    if (matches && (ry_str_count(row->response, "<answer>") > MOST_TAGS ||
                    ry_str_count(row->response, "</answer>") > MOST_TAGS)) {
        result.status = RY_PARTIAL;
        result.reward = REWARD_WITH_TOO_MANY_TAGS;
        result.reason = "the same text, but over ten answer tags";
    }
    return result;
}

const struct ry_scorer ry_verl_search_scorer = {
    .name = "verl-search",
    .version = RY_VERL_VERSION,
    .summary = "verl's search QA: the words of the last <answer> block",
    .score = score,
};
