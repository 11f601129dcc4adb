#include "reward-verifier/scorers/code/blocks.h"

#include "common/base/take.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { FENCE_SLACK = 3 };

enum rank { NOT_PYTHON, MAYBE_PYTHON, PYTHON };

struct fence {
    char mark;
    size_t at; /* In its line. */
    size_t length;
    size_t indent;
    struct ry_str tag;
};

struct block {
    struct fence fence;
    struct ry_str text;
    const char *start; /* Of its opening fence. */
    bool is_closed;
};

static size_t indent_of(struct ry_str line)
{
    return ry_str_skip_any(line, 0, " \t");
}

static bool is_among(struct ry_str word, const char *const *words)
{
    for (; *words; words++)
        if (ry_str_equal_nocase(word, ry_str_of(*words)))
            return true;
    return false;
}

static bool is_python_tag(struct ry_str tag)
{
    return is_among(tag, (const char *const[]){"python", "python3", "py", "py3", NULL});
}

/* A fence starts its line, or else follows prose and has the tag python. */
static bool find_fence(struct ry_str line, struct fence *fence)
{
    size_t indent = indent_of(line);
    size_t at = ry_str_has_at(line, indent, "~~~") ? indent : ry_str_find(line, indent, "```");

    if (at == RY_NOT_FOUND)
        return false;
    const char mark[] = {line.data[at], '\0'};
    size_t end = ry_str_skip_any(line, at, mark);
    size_t tag_at = ry_str_skip_any(line, end, " \t{.");

    *fence =
        (struct fence){mark[0], at, end - at, indent,
                       ry_str_slice(line, tag_at, ry_str_skip(line, tag_at, ry_py_is_name_byte))};
    return true;
}

static bool opens(struct ry_str line, struct fence *fence)
{
    return find_fence(line, fence) &&
           ry_str_find(line, fence->at + fence->length, "`") == RY_NOT_FOUND &&
           (fence->at == fence->indent || is_python_tag(fence->tag));
}

/* A fence further in than the opening one is inside a docstring. */
static bool closes(const struct fence *opening, struct ry_str line, struct fence *fence)
{
    if (!find_fence(line, fence) || fence->mark != opening->mark || fence->length < opening->length)
        return false;
    if (fence->at == fence->indent)
        return fence->indent <= opening->indent + FENCE_SLACK;
    return !ry_str_trim(ry_str_from(line, fence->at + fence->length)).size &&
           ry_str_find(line, 0, "#") == RY_NOT_FOUND;
}

static bool next_block(struct ry_str *rest, struct block *block)
{
    *block = (struct block){0};
    do {
        if (!rest->size)
            return false;
        block->start = rest->data;
    } while (!opens(ry_take_line(rest), &block->fence));
    block->start += block->fence.at;
    block->text = *rest;
    while (rest->size) {
        struct ry_str before = *rest;
        struct fence fence;

        if (!closes(&block->fence, ry_take_line(rest), &fence))
            continue;
        block->text.size -= before.size - (fence.at == fence.indent ? 0 : fence.at);
        block->is_closed = true;
        if (is_python_tag(fence.tag))
            *rest = before;
        break;
    }
    return true;
}

static struct ry_str word_at(struct ry_str line, size_t at)
{
    at = ry_str_skip_any(line, at, " \t");
    return ry_str_slice(line, at, ry_str_skip(line, at, ry_py_is_name_byte));
}

/* These two take a trimmed line. */
static bool is_definition(struct ry_str line)
{
    line = ry_str_from(line, ry_str_has_at(line, 0, "async ") ? strlen("async ") : 0);
    if (!ry_str_has_at(line, 0, "def ") && !ry_str_has_at(line, 0, "class "))
        return false;
    struct ry_str name = word_at(line, word_at(line, 0).size);
    size_t next = ry_str_skip_any(line, (size_t)(name.data - line.data) + name.size, " ");

    return name.size && ry_is_one_of(ry_str_at(line, next), "(:[");
}

static bool is_import(struct ry_str line)
{
    return ry_str_has_at(line, 0, "import ") ||
           (ry_str_has_at(line, 0, "from ") && ry_str_find(line, 0, " import ") != RY_NOT_FOUND);
}

static bool has_line(struct ry_str text, bool (*is_wanted)(struct ry_str))
{
    while (text.size)
        if (is_wanted(ry_str_trim(ry_take_line(&text))))
            return true;
    return false;
}

static enum rank rank_of_line(struct ry_str line)
{
    static const char *const openers[] = {"for", "while", "if", "with", "try", NULL};
    struct ry_str first = word_at(line, 0);
    size_t next = first.size;

    if (!first.size || ry_is_digit(first.data[0]) || ry_str_ends_with(line, ";"))
        return NOT_PYTHON;
    if (is_definition(line) || is_import(line) || ry_str_has_at(line, 0, "print(") ||
        ry_str_find(line, 0, "input()") != RY_NOT_FOUND)
        return PYTHON;
    if (ry_str_is(first, "return") || (ry_is_lower(first.data[0]) && is_among(first, openers) &&
                                       ry_str_find(line, 0, ":") != RY_NOT_FOUND))
        return MAYBE_PYTHON;
    while (ry_str_at(line, next) == '.' && ry_py_is_name_byte(ry_str_at(line, next + 1)))
        next = ry_str_skip(line, next + 1, ry_py_is_name_byte);
    return ry_str_at(line, next) == '(' || ry_str_at(line, ry_str_skip_any(line, next, " ")) == '='
               ? MAYBE_PYTHON
               : NOT_PYTHON;
}

static enum rank rank_of(struct ry_str text, enum rank least, bool may_continue)
{
    enum rank rank = least;

    if (!ry_str_trim(text).size || ry_str_has_at(ry_str_trim(text), 0, ">>>"))
        return NOT_PYTHON;
    if (may_continue && indent_of(ry_str_from(text, ry_str_skip_any(text, 0, "\r\n"))) > 1)
        rank = PYTHON;
    while (text.size) {
        enum rank of_line = rank_of_line(ry_str_trim(ry_take_line(&text)));

        rank = of_line > rank ? of_line : rank;
    }
    return rank;
}

static enum rank rank_of_block(const struct block *block, bool may_continue)
{
    if (is_python_tag(block->fence.tag))
        return rank_of(block->text, PYTHON, may_continue);
    return block->fence.tag.size ? NOT_PYTHON : rank_of(block->text, NOT_PYTHON, may_continue);
}

/* As in Markdown, lines lose the indent of their fence: here only if the first has it. */
static struct ry_str without_indent(const struct block *block, struct ry_arena *arena)
{
    struct ry_str text = ry_str_from(block->text, ry_str_skip_any(block->text, 0, "\r\n"));
    size_t indent = block->fence.indent;
    struct ry_buffer out = {0};

    if (!indent || indent_of(text) < indent)
        return text;
    while (text.size) {
        struct ry_str line = ry_take_line(&text);

        ry_buffer_append(&out, ry_str_from(line, ry_min(indent, indent_of(line))));
        ry_buffer_append_char(&out, '\n');
    }
    return ry_arena_take(arena, &out);
}

/* Keeps the white space at the front, which is a body's indent. */
static struct ry_str answer_part(struct ry_str reply)
{
    struct ry_str trimmed = ry_str_trim(reply);

    if (ry_str_has_at(trimmed, 0, "<answer>") && ry_str_ends_with(trimmed, "</answer>"))
        return ry_str_slice(trimmed, strlen("<answer>"), trimmed.size - strlen("</answer>"));
    return reply;
}

static struct ry_str before_first_fence(struct ry_str text)
{
    struct fence fence;

    for (struct ry_str rest = text; rest.size;) {
        size_t at = text.size - rest.size;

        if (opens(ry_take_line(&rest), &fence) && fence.indent <= FENCE_SLACK)
            return ry_str_slice(text, 0, at);
    }
    return text;
}

static void add_block(struct ry_code_blocks *blocks, struct ry_str lead, struct ry_str text)
{
    if (blocks->count == RY_MOST_CODE_BLOCKS) {
        blocks->count--;
        memmove(blocks->texts, blocks->texts + 1, blocks->count * sizeof *blocks->texts);
        memmove(blocks->leads, blocks->leads + 1, blocks->count * sizeof *blocks->leads);
    }
    blocks->leads[blocks->count] = lead;
    blocks->texts[blocks->count++] = text;
}

bool ry_find_code(struct ry_str reply, struct ry_str prompt, struct ry_arena *arena,
                  struct ry_code_blocks *blocks)
{
    struct ry_str text = answer_part(reply);
    struct ry_str unfenced = before_first_fence(text);
    bool may_continue = has_line(prompt, is_definition);
    enum rank best = NOT_PYTHON;
    struct block block;

    blocks->count = 0;
    for (const char *lead = text.data; next_block(&text, &block);) {
        enum rank rank = rank_of_block(&block, may_continue);

        if (rank != NOT_PYTHON) {
            add_block(blocks, (struct ry_str){lead, (size_t)(block.start - lead)},
                      without_indent(&block, arena));
            lead = block.text.data + block.text.size;
        }
        best = rank > best ? rank : best;
    }

    /* The prompt may have opened the block, which the response's first fence then closes. */
    if (best < PYTHON && rank_of(unfenced, NOT_PYTHON, may_continue) > best) {
        blocks->count = 0;
        add_block(blocks, RY_STR(""), unfenced);
    }
    return blocks->count;
}

struct ry_str ry_prompt_code(struct ry_str prompt)
{
    struct ry_str rest = prompt;
    struct block block;

    while (next_block(&rest, &block))
        if (block.fence.indent <= FENCE_SLACK)
            prompt = block.is_closed ? RY_STR("") : block.text;
    return has_line(prompt, is_definition) || has_line(prompt, is_import) ? prompt : RY_STR("");
}
