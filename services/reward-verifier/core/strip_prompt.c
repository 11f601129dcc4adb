/* The text has been through a tokenizer, so its prompt may have lost or gained white space, a
 * start token or image tokens, and may be cut at the front. */
#include "reward-verifier/core/strip_prompt.h"

#include "common/json/json_scan.h"
#include "reward-verifier/core/graded_text.h"

enum { ANCHOR_SIZE = 24 };

static struct ry_str without_spaces(struct ry_str text, struct ry_arena *arena)
{
    char *kept = ry_arena_alloc(arena, text.size + 1);
    size_t size = 0;

    for (size_t i = 0; kept && i < text.size; i++)
        if (!ry_is_space(text.data[i]))
            kept[size++] = text.data[i];
    return (struct ry_str){kept ? kept : "", size};
}

/* The longest end of `prompt` with which `whole` starts, by Knuth, Morris and Pratt's method. */
static size_t overlap(struct ry_str prompt, struct ry_str whole, struct ry_arena *arena)
{
    size_t size = ry_min(prompt.size, whole.size);
    uint32_t *borders = ry_arena_array(arena, size + 2, sizeof *borders);
    uint32_t matched = 0;

    if (!borders || !size)
        return 0;
    for (size_t i = 1; i < size; borders[++i] = matched) {
        while (matched && whole.data[i] != whole.data[matched])
            matched = borders[matched];
        matched += whole.data[i] == whole.data[matched];
    }
    matched = 0;
    for (size_t i = prompt.size - size; i < prompt.size; i++) {
        while (matched && prompt.data[i] != whole.data[matched])
            matched = borders[matched];
        matched += prompt.data[i] == whole.data[matched];
    }
    return matched;
}

/* The prompt's last bytes may occur in it several times, as a template's marks do. */
static size_t end_by_anchor(struct ry_str prompt, struct ry_str whole)
{
    struct ry_str anchor = ry_str_from(prompt, prompt.size - ry_min(prompt.size, ANCHOR_SIZE));
    size_t next = 0;

    for (size_t at = 0; (at = ry_str_search(prompt, at, anchor)) != RY_NOT_FOUND; at++, next++)
        if ((next = ry_str_search(whole, next, anchor)) == RY_NOT_FOUND)
            return RY_NOT_FOUND;
    return next - 1 + anchor.size;
}

static size_t prompt_end(struct ry_str prompt, struct ry_str whole, struct ry_arena *arena)
{
    if (ry_str_equal(ry_str_slice(whole, 0, prompt.size), prompt))
        return prompt.size;
    struct ry_str bare_prompt = without_spaces(prompt, arena);
    struct ry_str bare_whole = without_spaces(whole, arena);
    size_t visible = overlap(bare_prompt, bare_whole, arena);
    size_t end = 0;

    if (visible < ry_min(bare_prompt.size, ANCHOR_SIZE))
        visible = end_by_anchor(bare_prompt, bare_whole);
    if (visible == RY_NOT_FOUND)
        return RY_NOT_FOUND;
    for (; visible; end++)
        visible -= !ry_is_space(whole.data[end]);
    return end;
}

bool ry_strip_prompt(struct ry_row *row, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_str prompt;

    if (ry_str_at(row->prompt, 0) != '"' ||
        !ry_json_decode(ry_scanner(), (struct ry_json_value){RY_JSON_STRING, row->prompt}, arena,
                        &prompt))
        return ry_fail(error, "strip_prompt needs the row's prompt, as a text");
    size_t end = prompt_end(prompt, row->response, arena);

    if (end == RY_NOT_FOUND)
        return ry_fail(error, arena->failed ? "out of memory"
                                            : "the response does not start with the row's prompt");
    row->response = ry_without_end_tokens(ry_str_from(row->response, end));
    return true;
}
