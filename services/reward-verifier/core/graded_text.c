#include "reward-verifier/core/graded_text.h"

#include "common/json/json_scan.h"
#include "reward-verifier/core/questions.h"

enum { ANY_FAMILY = -1, LONGEST_CODE_LINE = 160, LONGEST_PROGRAM = 4096 };

/* A walk over the marks of a response. */
struct walk {
    struct ry_str text;
    int open_family; /* Of the thinking that has not closed; 0 for none. */
    bool is_assistants;
    bool has_box;
    size_t turn_start;
    size_t reply_start;
    size_t question;            /* The first since then. */
    struct ry_graded_text last; /* Of the last turn that has ended and was not empty. */
};

static struct ry_json_value last_item(struct ry_json_value list)
{
    struct ry_json_value last = {.type = RY_JSON_NULL};

    RY_JSON_FOR_EACH (item, list.text)
        last = item.value;
    return last;
}

/* The text with which a prompt ends: its own, or that of its last message's last part. */
static struct ry_str end_of_prompt(struct ry_str json, struct ry_arena *arena)
{
    struct ry_json_value value = {json.data[0] == '"' ? RY_JSON_STRING : RY_JSON_NULL, json};
    struct ry_str text;

    if (json.data[0] == '[')
        value = last_item((struct ry_json_value){RY_JSON_ARRAY, json});
    if (value.type == RY_JSON_OBJECT)
        value = ry_json_member(value, "content");
    if (value.type == RY_JSON_ARRAY)
        value = last_item(value);
    if (value.type == RY_JSON_OBJECT)
        value = ry_json_member(value, "text");
    return value.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), value, arena, &text)
               ? text
               : RY_STR("");
}

static int family_opened_by_prompt(const struct ry_row *row, struct ry_arena *arena)
{
    if (row->prompt_ending.size)
        return ry_thinking_opened_by(row->prompt_ending);
    return row->prompt.size ? ry_thinking_opened_by(end_of_prompt(row->prompt, arena)) : 0;
}

bool ry_prompt_opens_thinking(const struct ry_row *row, struct ry_arena *arena)
{
    return family_opened_by_prompt(row, arena);
}

/* Without its tokens, gpt-oss's channel is a word that is stuck to the first of the thinking. */
static size_t bare_channel_size(struct ry_str text, size_t at)
{
    size_t end = at + (ry_str_has_at(text, at, "assistant") ? strlen("assistant") : 0);

    if (!ry_str_has_at(text, end, "analysis"))
        return 0;
    end += strlen("analysis");
    return end < text.size && !ry_is_one_of(text.data[end], " \r\n<.,:_=") ? end - at : 0;
}

size_t ry_thinking_start_size(struct ry_str response, size_t at)
{
    struct ry_mark mark = ry_mark_at(response, at);

    return mark.kind == RY_MARK_THINK_START ? mark.size : bare_channel_size(response, at);
}

/* A program or an explanation names a mark in quotes. */
static bool is_quoted(struct ry_str text, size_t at, size_t size)
{
    char before = ry_str_at(text, at - 1);

    return ry_is_one_of(before, "\"'`") && ry_str_at(text, at + size) == before &&
           !(before == '`' && ry_str_at(text, at - 2) == '`');
}

/* Not an apostrophe or a prime, which follow a word; but f'' and r'' are strings. */
static bool opens_string(struct ry_str line, size_t at)
{
    size_t start = at - ry_is_one_of(ry_str_at(line, at - 1), "frb");
    char before = ry_str_at(line, start - 1);

    return ry_is_one_of(line.data[at], "\"'") && (!start || ry_is_one_of(before, " \t([{=+,:\"'"));
}

/* In a string that closes on the same line, or in a comment beside or inside code. */
static bool is_in_literal(struct ry_str text, size_t at, size_t size)
{
    struct ry_str before = ry_str_slice(text, at - ry_min(at, LONGEST_CODE_LINE), at);
    struct ry_str after = ry_str_slice(text, at + size, at + size + LONGEST_CODE_LINE);
    char quote[2] = "";

    /* Most marks end a line, where no string can close. */
    if (!after.size || (after.data[0] == '\n' && !ry_str_ends_with(before, " ")))
        return false;
    before = ry_str_from(before, ry_str_line_start(before, before.size));
    for (size_t i = 0; i < before.size; i++) {
        if (*quote && before.data[i] == '\\')
            i++;
        else if (*quote ? before.data[i] == *quote : opens_string(before, i))
            *quote = (char)(*quote ? '\0' : before.data[i]);
        else if (!*quote && before.data[i] == '#' && ry_str_has_at(before, i - 2, "  # "))
            return ry_str_ends_with(before, " ");
    }
    size_t end = *quote ? ry_str_find(after, 0, quote) : RY_NOT_FOUND;

    return end < ry_str_find(after, 0, "\n") && !ry_is_alnum(ry_str_at(after, end + 1));
}

/* `tokens[EOS]`, after `EOS = 2` or `def f(EOS)`. */
static bool is_variable(struct ry_str text, size_t at, size_t size)
{
    struct ry_str name = ry_str_slice(text, at + 1, at + size - 1);
    struct ry_str before = ry_str_slice(text, at - ry_min(at, LONGEST_PROGRAM), at);

    if (text.data[at] != '[' || ry_is_one_of(ry_str_at(text, at - 1), "\n`.$}"))
        return false;
    for (size_t i = 0; (i = ry_str_search(before, i, name)) != RY_NOT_FOUND; i++)
        if (ry_is_one_of(ry_str_at(before, ry_str_skip_any(before, i + name.size, " ")), "=,)"))
            return true;
    return false;
}

/* Reads a bounded stretch around the mark. Padding changes nothing in the middle of a reply. */
static bool is_plain_text(struct ry_str text, size_t at, struct ry_mark mark)
{
    return is_quoted(text, at, mark.size) ||
           (mark.kind != RY_MARK_OTHER &&
            (is_in_literal(text, at, mark.size) || is_variable(text, at, mark.size)));
}

static void end_turn(struct walk *walk, size_t end)
{
    struct ry_str turn = ry_str_slice(walk->text, walk->turn_start, end);

    if (walk->is_assistants && ry_str_skip(turn, 0, ry_is_space) < turn.size) {
        walk->last.start = walk->reply_start;
        walk->last.end = end;
        walk->last.first_question =
            walk->question == RY_NOT_FOUND
                ? RY_NOT_FOUND
                : ry_max(walk->question, walk->reply_start) - walk->reply_start;
    }
    walk->is_assistants = false;
}

static void pass_mark(struct walk *walk, size_t at, struct ry_mark mark)
{
    size_t end = at + mark.size;

    if (mark.kind == RY_MARK_ASSISTANT || mark.kind == RY_MARK_TURN_END) {
        end_turn(walk, at);
        walk->is_assistants = mark.kind == RY_MARK_ASSISTANT;
        walk->turn_start = walk->reply_start = end;
        walk->question = RY_NOT_FOUND;
    } else if (mark.kind == RY_MARK_THINK_END) {
        if (walk->open_family > 0 ? walk->open_family != mark.family
                                  : !walk->is_assistants && !walk->open_family)
            return;
        walk->open_family = 0;
        walk->is_assistants = true;
        walk->reply_start = end;
        walk->question = RY_NOT_FOUND;
    } else if (mark.kind == RY_MARK_THINK_START) {
        if (walk->is_assistants && walk->open_family <= 0)
            walk->open_family = mark.family;
    } else if (mark.kind != RY_MARK_OTHER) {
        walk->has_box = true;
    } else if (at - walk->reply_start < RY_LONGEST_MARK &&
               ry_str_skip(ry_str_slice(walk->text, 0, at), walk->reply_start, ry_is_space) == at) {
        walk->reply_start = end;
    }
}

/* One pass finds marks and questions both, since it is the only one that reads the thinking. */
static struct ry_pairs signals;

__attribute__((constructor)) static void list_signals(void)
{
    ry_pairs_add(&signals, '<', "/|a\xEF");
    ry_pairs_add(&signals, '[', "/|Te");
    ry_pairs_add(&signals, '\x97', "\x81"); /* The end of ◁. */
    ry_pairs_add(&signals, 't', "f");       /* assistantfinal */
    ry_add_question_pairs(&signals);
}

/* Returns where the next mark may start, or RY_NOT_FOUND at the end of the response. */
static size_t pass_signal(struct walk *walk, size_t at)
{
    struct ry_str text = walk->text;
    char first = text.data[at];
    size_t start = at;

    if (first == 't' || first == '\x97') {
        start -= first == 't' ? strlen("assistan") : 1;
        if (ry_str_at(text, start) != (first == 't' ? 'a' : '\xE2'))
            return at;
    } else if (first != '<' && first != '[') {
        if (walk->question == RY_NOT_FOUND && !walk->open_family)
            walk->question = ry_question_at(text, at);
        return at;
    }
    struct ry_mark mark =
        ry_may_start_mark(text, start) ? ry_mark_at(text, start) : (struct ry_mark){0};

    if (!mark.size || is_plain_text(text, start, mark))
        return at;
    if (mark.kind == RY_MARK_TEXT_END) {
        end_turn(walk, start);
        return RY_NOT_FOUND;
    }
    pass_mark(walk, start, mark);
    return start + mark.size;
}

static void pass_marks(struct walk *walk)
{
    const struct ry_scanner *scanner = ry_scanner();
    size_t found[RY_PAIR_BATCH];
    size_t next = 0;

    for (size_t from = 0; from + 1 < walk->text.size && next != RY_NOT_FOUND;) {
        size_t count = scanner->next_pairs(walk->text, &from, &signals, found);

        for (size_t i = 0; i < count; i++)
            if (found[i] >= next)
                next = pass_signal(walk, found[i]);
    }
    end_turn(walk, walk->text.size);
}

static struct ry_str without_box_tokens(struct ry_str text, struct ry_arena *arena)
{
    char *kept = ry_arena_alloc(arena, text.size + 1);
    size_t size = 0;

    for (size_t at = 0; kept && at < text.size;) {
        struct ry_mark mark = text.data[at] == '<' ? ry_mark_at(text, at) : (struct ry_mark){0};

        if (mark.kind == RY_MARK_BOX_START || mark.kind == RY_MARK_BOX_END)
            at += mark.size;
        else
            kept[size++] = text.data[at++];
    }
    return (struct ry_str){kept ? kept : "", size};
}

static struct ry_str without_last_tokens(struct ry_str text)
{
    for (;;) {
        while (text.size && ry_is_space(text.data[text.size - 1]))
            text.size--;
        if (!ry_is_one_of(ry_str_at(text, text.size - 1), ">]"))
            return text;
        size_t start = text.size - 1;

        while (start > 0 && !ry_is_one_of(text.data[start], "<[") &&
               text.size - start < RY_LONGEST_MARK)
            start--;
        struct ry_mark mark = ry_mark_at(text, start);

        if (start + mark.size != text.size ||
            (mark.kind != RY_MARK_TEXT_END && mark.kind != RY_MARK_TURN_END &&
             mark.kind != RY_MARK_OTHER))
            return text;
        text.size = start;
    }
}

struct ry_graded_text ry_find_graded_text(const struct ry_row *row, bool require_think_end,
                                          struct ry_arena *arena)
{
    struct walk walk = {.text = row->response,
                        .open_family = family_opened_by_prompt(row, arena),
                        .is_assistants = true,
                        .question = RY_NOT_FOUND};

    if (!walk.open_family &&
        (require_think_end ||
         bare_channel_size(row->response, ry_str_skip(row->response, 0, ry_is_space))))
        walk.open_family = ANY_FAMILY;
    pass_marks(&walk);
    struct ry_graded_text reply = walk.last;

    if (walk.open_family)
        reply = (struct ry_graded_text){.problem = "the thinking never closes"};
    reply.with_boxes = without_last_tokens(ry_str_slice(row->response, reply.start, reply.end));
    reply.text = walk.has_box ? without_box_tokens(reply.with_boxes, arena) : reply.with_boxes;
    return reply;
}

struct ry_str ry_without_end_tokens(struct ry_str text)
{
    return ry_str_trim(without_last_tokens(text));
}
