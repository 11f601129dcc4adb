#include "reward-verifier/core/graded_text.h"
#include "reward-verifier/scorers/text/text_scorers.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    LONGEST_PATTERN = 4096,
    HEAP_KIB = 16 * 1024,
    WORK_PER_STEP = 16, /* A byte that is passed over costs 1. */
    WORK_BUDGET = 10 * 1000 * 1000 * WORK_PER_STEP,
};

struct regex {
    const char *pattern;
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    bool has_group;
    bool reads_reply; /* Not the whole response. */
    bool ignores_case;
    bool require_think_end;
    int64_t work_left;
    size_t position;
};

/* PCRE2's own limit starts afresh at each position, so it would not bound a row. */
static int charge_step(pcre2_callout_block *step, void *state)
{
    struct regex *regex = state;
    size_t moved = ry_max(step->current_position, regex->position) -
                   ry_min(step->current_position, regex->position);

    regex->position = step->current_position;
    regex->work_left -= WORK_PER_STEP + (int64_t)moved;
    return regex->work_left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

static void close_regex(void *state)
{
    struct regex *regex = state;

    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
}

static bool open_regex(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                       struct ry_error *error)
{
    struct regex *regex = state;
    const char *pattern = regex->pattern;
    uint32_t flags = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    PCRE2_UCHAR message[128];
    size_t offset;
    int fault;
    uint32_t groups = 0;

    (void)scorer;
    (void)set;
    if (!pattern || !*pattern)
        return ry_fail(error, "the scorer regex needs the option pattern=REGEX");
    if (strlen(pattern) > LONGEST_PATTERN)
        return ry_fail(error, "the pattern is longer than the limit of %d bytes", LONGEST_PATTERN);
    regex->code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                      flags | (regex->ignores_case ? PCRE2_CASELESS : 0), &fault, &offset, NULL);
    if (!regex->code) {
        pcre2_get_error_message(fault, message, sizeof message);
        return ry_fail(error, "the pattern is invalid at byte %zu: %s", offset, (char *)message);
    }
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    regex->has_group = groups > 0;

    /* A group finds an answer, which thinking is not, unless the pattern looks for its marks. */
    regex->reads_reply = regex->has_group && !strcasestr(pattern, "think");
    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    if (!regex->match || !regex->limits)
        return ry_fail(error, "out of memory");
    pcre2_set_callout(regex->limits, charge_step, regex);
    pcre2_set_heap_limit(regex->limits, HEAP_KIB);
    return true;
}

/* Each broken byte becomes a question mark. */
static struct ry_str as_valid_utf8(struct ry_str text, struct ry_arena *arena)
{
    char *mended = NULL;

    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code;

        size = ry_utf8_decode(text, at, &code);
        if (code != RY_REPLACEMENT_CHARACTER || size > 1)
            continue;
        if (!mended)
            mended = (char *)ry_arena_copy(arena, text).data;
        if (arena->failed)
            return RY_STR("");
        mended[at] = '?';
    }
    return text.size ? (struct ry_str){mended ? mended : text.data, text.size} : RY_STR("");
}

/* Sets `found` to the first match; or if the pattern has a group, to the last match's first group.
 * Returns PCRE2's last code. */
static int search(struct regex *regex, struct ry_str text, struct ry_str *found)
{
    const size_t *spans = pcre2_get_ovector_pointer(regex->match);
    const size_t *span = regex->has_group ? spans + 2 : spans;
    uint32_t flags = PCRE2_NO_UTF_CHECK;

    regex->work_left = WORK_BUDGET;
    regex->position = 0;
    for (size_t at = 0;; at = spans[1], flags |= PCRE2_NOTEMPTY_ATSTART) {
        int code = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.size, at, flags,
                               regex->match, regex->limits);

        if (code < 0)
            return code;
        if (span[0] != PCRE2_UNSET)
            *found = ry_str_slice(text, span[0], span[1]);
        if (!regex->has_group)
            return PCRE2_ERROR_NOMATCH;
    }
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    struct regex *regex = state;
    const char *problem = regex->has_group ? ry_exact_gold_problem(row) : NULL;
    struct ry_str found = {0};

    (void)explanation;
    if (problem)
        return ry_result_error(problem);
    struct ry_graded_text reply = ry_find_graded_text(row, regex->require_think_end, arena);

    if (regex->has_group && reply.problem)
        return ry_result_no_answer(reply.problem);
    int code = search(regex, as_valid_utf8(regex->reads_reply ? reply.text : row->response, arena),
                      &found);

    if (code == PCRE2_ERROR_NOMEMORY)
        return ry_result_error("out of memory");
    if (code != PCRE2_ERROR_NOMATCH)
        return (struct ry_result){.status = RY_UNDECIDED,
                                  .reason = "the pattern ran out of its work or memory budget"};
    if (!found.data)
        return ry_result_no_answer("the pattern does not match");
    if (regex->has_group)
        return ry_exact_result(row, found, regex->ignores_case, arena);
    return (struct ry_result){
        .status = RY_CORRECT, .reward = 1, .extracted = found, .reason = "the pattern matches"};
}

#define AT(member) offsetof(struct regex, member)

static const struct ry_option options[] = {
    {"pattern", "REGEX", RY_OPTION_TEXT, AT(pattern), .help = "the pattern, in PCRE2's syntax"},
    {"ignore_case", NULL, RY_OPTION_SWITCH, AT(ignores_case),
     .help = "match and compare without regard to case"},
    RY_THINK_END_OPTION(struct regex),
    {0},
};

const struct ry_scorer ry_regex_scorer = {
    .name = "regex",
    .summary = "a pattern matches, and its first group, if any, is the gold",
    .state_size = sizeof(struct regex),
    .options = options,
    .open = open_regex,
    .score = score,
    .close = close_regex,
};
