/* A node's links, from the table that `nvidia-smi topo -m` prints. */
#include "placement/planning/inventory.h"

#include "common/base/take.h"
#include "common/service/gpus.h"

static bool is_between_words(char c)
{
    return ry_is_space(c) || ry_is_one_of(c, ",;");
}

static bool is_self(struct ry_str word)
{
    return ry_str_equal_nocase(word, RY_STR("X"));
}

static bool is_link(struct ry_str word)
{
    return ry_str_is(word, "-") || ry_link_strength(word);
}

/* The line's cells; or nothing for the heading, a network card's row or the legend. */
static struct ry_str cells_of(struct ry_str line)
{
    struct ry_str rest = line;
    struct ry_str word = ry_take_word(&rest, is_between_words);

    if (ry_str_equal_nocase(ry_str_slice(word, 0, 3), RY_STR("GPU"))) {
        line = rest;
        word = ry_take_word(&rest, is_between_words);
    }
    return (is_self(word) || is_link(word)) &&
                   !ry_str_is(ry_take_word(&rest, is_between_words), "=")
               ? line
               : RY_STR("");
}

static bool read_row(struct ry_str cells, size_t row, Ry__Node *node, struct ry_arena *arena,
                     struct ry_error *error)
{
    for (size_t column = 0; column < node->n_gpus; column++) {
        struct ry_str word = ry_take_word(&cells, is_between_words);

        if (column == row ? !is_self(word) : !is_link(word))
            return ry_fail(error, "row %zu, column %zu is \"%.*s\", not %s", row + 1, column + 1,
                           RY_STR_ARG(ry_str_clip(word, 20)),
                           column == row ? "X" : "NV1, NV2..., PIX, PXB, PHB, NODE, SYS or -");
        if (ry_link_strength(word))
            ry_gpu_add_link(node->gpus[row], node->gpus[column],
                            ry_arena_format(arena, "%.*s", RY_STR_ARG(word)), arena);
    }
    return true;
}

static bool check_symmetry(const Ry__Node *node, struct ry_error *error)
{
    for (size_t row = 0; row < node->n_gpus; row++)
        for (size_t column = 0; column < row; column++)
            if (!ry_str_equal_nocase(
                    ry_str_of(ry_link_between(node->gpus[row], node->gpus[column])),
                    ry_str_of(ry_link_between(node->gpus[column], node->gpus[row]))))
                return ry_fail(error, "row %zu, column %zu differs from row %zu, column %zu",
                               row + 1, column + 1, column + 1, row + 1);
    return true;
}

bool ry_topology_read(struct ry_str text, Ry__Node *node, struct ry_arena *arena,
                      struct ry_error *error)
{
    size_t rows = 0;

    while (text.size) {
        struct ry_str cells = cells_of(ry_take_line(&text));

        if (cells.size && rows < node->n_gpus && !read_row(cells, rows, node, arena, error))
            return false;
        rows += cells.size > 0;
    }
    if (rows != node->n_gpus)
        return ry_fail(error, "there are %zu rows for %zu GPUs", rows, node->n_gpus);
    return check_symmetry(node, error);
}
