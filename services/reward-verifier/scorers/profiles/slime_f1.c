#include "common/base/take.h"
#include "reward-verifier/scorers/profiles/qa_words.h"
#include "reward-verifier/scorers/profiles/slime.h"

#include <stdlib.h>

struct tally {
    struct ry_str word;
    size_t unmatched;
};

static int by_word(const void *first, const void *second)
{
    struct ry_str a = ((const struct tally *)first)->word;
    struct ry_str b = ((const struct tally *)second)->word;

    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

static size_t count_words(struct ry_str words)
{
    return words.size ? ry_str_count(words, " ") + 1 : 0;
}

static size_t count_shared(struct ry_str answer, struct ry_str gold, struct ry_arena *arena)
{
    size_t count = count_words(gold);
    struct tally *tallies = ry_arena_array(arena, count + 1, sizeof *tallies);
    size_t distinct = 0;
    size_t shared = 0;

    if (!tallies)
        return 0;
    for (size_t i = 0; i < count; i++)
        tallies[i] = (struct tally){ry_take_until(&gold, " "), 1};
    qsort(tallies, count, sizeof *tallies, by_word);
    for (size_t i = 0; i < count; i++) {
        if (distinct && by_word(&tallies[distinct - 1], &tallies[i]) == 0)
            tallies[distinct - 1].unmatched++;
        else
            tallies[distinct++] = tallies[i];
    }
    while (answer.size) {
        struct tally key = {ry_take_until(&answer, " "), 0};
        struct tally *found = bsearch(&key, tallies, distinct, sizeof key, by_word);

        if (found && found->unmatched) {
            found->unmatched--;
            shared++;
        }
    }
    return shared;
}

static bool is_yes_or_no(struct ry_str words)
{
    return ry_str_is(words, "yes") || ry_str_is(words, "no") || ry_str_is(words, "noanswer");
}

/* The operations are in the original's order, so that the last bit agrees. */
static double f1_of(struct ry_str answer, struct ry_str gold, struct ry_arena *arena)
{
    double shared = (double)count_shared(answer, gold, arena);

    if (shared == 0 ||
        ((is_yes_or_no(answer) || is_yes_or_no(gold)) && !ry_str_equal(answer, gold)))
        return 0;
    double precision = shared / (double)count_words(answer);
    double recall = shared / (double)count_words(gold);

    return 2 * precision * recall / (precision + recall);
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const char *problem = ry_profile_gold_problem(row);
    double best = 0;

    (void)explanation;
    if (problem)
        return ry_result_error(problem);
    struct ry_str answer = ry_qa_words(ry_slime_response(state, row), arena);

    if (!answer.size)
        return ry_result_no_answer("there are no words to compare");
    for (size_t i = 0; i < row->gold_count; i++)
        best = fmax(best, f1_of(answer, ry_qa_words(row->golds[i], arena), arena));
    return (struct ry_result){.status = best == 1   ? RY_CORRECT
                                        : best != 0 ? RY_PARTIAL
                                                    : RY_INCORRECT,
                              .reward = best,
                              .extracted = answer,
                              .reason = "the F1 of the words"};
}

const struct ry_scorer ry_slime_f1_scorer = {
    .name = "slime-f1",
    .version = RY_SLIME_VERSION,
    .summary = "slime's f1: the overlap of the response's words with the gold's",
    .state_size = sizeof(bool),
    .options = ry_slime_options,
    .score = score,
};
