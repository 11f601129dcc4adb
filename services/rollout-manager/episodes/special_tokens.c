#include "rollout-manager/episodes/special_tokens.h"

#include "common/base/hash_table.h"
#include "common/scoring/chat_marks.h"
#include "rollout-manager/chat/reply_text.h"
#include "rollout-manager/episodes/id_list.h"

#include <stdlib.h>

enum { REPEATS = 3, MOST_ORDINARY = 16384, MOST_ASKED = 4096 };

struct ry_token_text {
    UT_hash_handle hh;
    struct ry_str run; /* These two are empty for an ordinary text. */
    struct ry_str pieces;
    char bytes[];
};

void ry_special_tokens_free(struct ry_special_tokens *tokens)
{
    struct ry_token_text *text = tokens->texts;

    HASH_CLEAR(hh, tokens->texts);
    for (struct ry_token_text *next; text; text = next) {
        next = text->hh.next;
        free(text);
    }
    tokens->ordinary_count = 0;
}

static const struct ry_token_text *find(const struct ry_special_tokens *tokens, struct ry_str text)
{
    struct ry_token_text *known;

    HASH_FIND(hh, tokens->texts, text.data, text.size, known);
    return known;
}

/* False when out of memory. */
static bool note(struct ry_special_tokens *tokens, struct ry_str text, struct ry_str run,
                 struct ry_str pieces)
{
    if (find(tokens, text) || (!run.size && tokens->ordinary_count >= MOST_ORDINARY))
        return true;
    struct ry_token_text *known = malloc(sizeof *known + text.size + run.size + pieces.size);

    if (!known)
        return false;
    char *end = mempcpy(known->bytes, text.data, text.size);

    known->run = (struct ry_str){memcpy(end, run.data, run.size), run.size};
    known->pieces = (struct ry_str){memcpy(end + run.size, pieces.data, pieces.size), pieces.size};
    HASH_ADD_KEYPTR(hh, tokens->texts, known->bytes, text.size, known);
    if (!RY_HASH_WAS_ADDED(known)) {
        free(known);
        return false;
    }
    tokens->ordinary_count += !run.size;
    return true;
}

/* The size of what may be a special token at `at`, or 0. Between square brackets that takes a
 * capital, a bar or a tilde, as in [INST] or ]~b], which spares asking about every index in a
 * program.
 */
static size_t candidate_at(struct ry_str json, size_t at)
{
    bool is_angled = json.data[at] == '<';
    bool is_likely = false;

    for (size_t end = at + 1; end < json.size && end - at < RY_LONGEST_MARK; end++) {
        char c = json.data[end];

        if (is_angled ? c == '>' : c == '[' || c == ']')
            return is_likely ? end + 1 - at : 0;
        if (c == '\\' && ry_str_at(json, end + 1) == '"')
            end++;
        else if (ry_is_one_of(c, " \"\\<[]"))
            break;
        is_likely |= is_angled ? !ry_is_digit(c) : ry_is_upper(c) || c == '|' || c == '~';
    }
    return 0;
}

static bool is_among(struct ry_str text, const char *const *names)
{
    while (*names && !ry_str_is(text, *names))
        names++;
    return *names != NULL;
}

/* Agents' own prompts speak of <think> and <tool_response>, and neither begins a turn. */
static bool may_be_token(struct ry_str text, enum ry_chat_role role)
{
    if (role == RY_ROLE_ASSISTANT)
        return is_among(text, ry_thinking_tokens) || is_among(text, ry_call_tokens);
    return role != RY_ROLE_TOOL && (ry_str_find(text, 0, "think>") != RY_NOT_FOUND ||
                                    ry_str_find(text, 0, "tool_call>") != RY_NOT_FOUND ||
                                    ry_str_find(text, 0, "tool_response>") != RY_NOT_FOUND);
}

static void note_special(struct ry_token_guard *guard, const struct ry_token_text *special)
{
    struct ry_str pointer = {(const char *)&special, sizeof(void *)};

    for (size_t at = 0; at < guard->specials.size; at += pointer.size)
        if (memcmp(guard->specials.data + at, pointer.data, pointer.size) == 0)
            return;
    ry_buffer_append(&guard->specials, pointer);
}

void ry_token_guard_write(struct ry_token_guard *guard, const struct ry_special_tokens *tokens,
                          struct ry_str json, enum ry_chat_role role, struct ry_buffer *out)
{
    size_t written = 0;

    for (size_t at = 0; at < json.size; at++) {
        if (!ry_is_one_of(json.data[at], "<[]"))
            continue;
        struct ry_str text = ry_str_slice(json, at, at + candidate_at(json, at));

        if (!text.size || may_be_token(text, role))
            continue;
        const struct ry_token_text *known = find(tokens, text);

        if (!known && !guard->has_asked) {
            text = ry_arena_copy(&guard->arena, text);
            ry_buffer_append(&guard->unknown, (struct ry_str){(const char *)&text, sizeof text});
        } else if (known && known->run.size) {
            ry_buffer_append(out, ry_str_slice(json, written, at));
            written = at;
            for (int i = 1; i < REPEATS; i++)
                ry_buffer_append(out, text);
            note_special(guard, known);
            at += text.size - 1;
        }
    }
    ry_buffer_append(out, ry_str_from(json, written));
}

static const struct ry_str *unknown_at(const struct ry_token_guard *guard, size_t index)
{
    return (const struct ry_str *)(const void *)guard->unknown.data + index;
}

/* Many texts are asked about at once, as nearly all are ordinary. A candidate is JSON already. */
bool ry_token_guard_ask(struct ry_token_guard *guard, const struct ry_special_tokens *tokens,
                        struct ry_buffer *out)
{
    size_t total = guard->unknown.size / sizeof(struct ry_str);

    while (!guard->count && guard->first < total && find(tokens, *unknown_at(guard, guard->first)))
        guard->first++;
    if (guard->first == total)
        return false;
    guard->has_asked = true;
    if (!guard->count)
        guard->count = ry_min(total - guard->first, MOST_ASKED);
    const struct ry_str *texts = unknown_at(guard, guard->first);

    ry_buffer_append_char(out, '"');
    if (guard->stage == RY_ASKS_FIRST_PIECE)
        ry_buffer_append(out, ry_str_slice(*texts, 0, 1));
    if (guard->stage == RY_ASKS_SECOND_PIECE)
        ry_buffer_append(out, ry_str_from(*texts, 1));
    for (size_t i = 0; guard->stage == RY_ASKS_IF_SPECIAL && i < guard->count; i++) {
        const struct ry_token_text *known = find(tokens, texts[i]);

        ry_buffer_append(out, RY_STR(" a "));
        for (int repeat = 0; !known && repeat < REPEATS; repeat++)
            ry_buffer_append(out, texts[i]);
    }
    ry_buffer_append_char(out, '"');
    return true;
}

static bool is_run(struct ry_str ids)
{
    size_t size = ry_ids_skip(ids, 1);

    return ids.size == REPEATS * size && memcmp(ids.data, ids.data + size, ids.size - size) == 0;
}

static bool has_run(struct ry_str ids)
{
    for (; ids.size; ids = ry_str_from(ids, ry_ids_skip(ids, 1)))
        if (is_run(ry_str_slice(ids, 0, ry_ids_skip(ids, REPEATS))))
            return true;
    return false;
}

static void conclude(struct ry_token_guard *guard, struct ry_special_tokens *tokens)
{
    for (; guard->count; guard->count--)
        guard->arena.failed |= !note(tokens, *unknown_at(guard, guard->first++),
                                     ry_buffer_text(&guard->run), ry_buffer_text(&guard->pieces));
    guard->stage = RY_ASKS_IF_SPECIAL;
    guard->run.size = guard->pieces.size = 0;
}

void ry_token_guard_learn(struct ry_token_guard *guard, struct ry_special_tokens *tokens,
                          struct ry_str ids)
{
    if (guard->stage != RY_ASKS_IF_SPECIAL)
        ry_buffer_append(&guard->pieces, ids);
    if (guard->stage == RY_ASKS_FIRST_PIECE) {
        guard->stage = RY_ASKS_SECOND_PIECE;
    } else if (guard->stage == RY_ASKS_IF_SPECIAL && guard->count > 1 && has_run(ids)) {
        guard->count /= 2;
    } else if (guard->stage == RY_ASKS_IF_SPECIAL && ids.size &&
               is_run(ry_ids_last(ids, REPEATS))) {
        ry_buffer_append(&guard->run, ry_ids_last(ids, REPEATS));
        guard->stage = RY_ASKS_FIRST_PIECE;
    } else {
        conclude(guard, tokens);
    }
}

void ry_token_guard_restore(const struct ry_token_guard *guard, struct ry_str ids,
                            struct ry_buffer *out)
{
    const struct ry_token_text *const *specials = (void *)guard->specials.data;
    size_t count = guard->specials.size / sizeof(void *);

    while (count && ids.size) {
        struct ry_str next = ry_str_slice(ids, 0, ry_ids_skip(ids, REPEATS));
        size_t i = is_run(next) ? 0 : count;

        while (i < count && !ry_str_equal(specials[i]->run, next))
            i++;
        if (i == count)
            next.size = ry_ids_skip(ids, 1);
        ry_buffer_append(out, i == count ? next : specials[i]->pieces);
        ids = ry_str_from(ids, next.size);
    }
    ry_buffer_append(out, ids);
}

bool ry_token_guard_lacks_memory(const struct ry_token_guard *guard)
{
    return guard->specials.failed || guard->unknown.failed || guard->arena.failed ||
           guard->run.failed || guard->pieces.failed;
}

void ry_token_guard_free(struct ry_token_guard *guard)
{
    ry_buffer_free(&guard->specials);
    ry_buffer_free(&guard->unknown);
    ry_buffer_free(&guard->run);
    ry_buffer_free(&guard->pieces);
    ry_arena_free(&guard->arena);
    *guard = (struct ry_token_guard){0};
}
