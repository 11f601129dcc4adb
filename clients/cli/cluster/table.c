#include "clients/cli/cluster/table.h"

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/base/values.h"

#include <stdio.h>

enum { COLUMNS = 9, BOOT_ID_SIZE = 36, SHORT_BOOT_ID = 8 };

struct row {
    const char *cells[COLUMNS];
};

static double number_at(const json_t *service, const char *group, const char *key)
{
    return ry_number_at(group ? json_object_get(service, group) : service, key);
}

static void print_buffer(struct ry_buffer *line)
{
    printf("%.*s\n", RY_STR_ARG(ry_buffer_text(line)));
    ry_buffer_free(line);
}

void ry_print_line(const char *before, const char *text)
{
    struct ry_buffer line = {0};

    ry_buffer_append(&line, ry_str_of(before));
    ry_buffer_append_printable(&line, ry_str_of(text));
    print_buffer(&line);
}

void ry_print_json(const json_t *value, unsigned indent)
{
    json_dumpf(value, stdout, JSON_INDENT(indent) | JSON_REAL_PRECISION(15));
    putchar('\n');
}

static struct row describe(const json_t *service, struct ry_arena *arena)
{
    const char *node = ry_text_at(service, "node");
    bool is_boot_id = strlen(node) == BOOT_ID_SIZE && node[SHORT_BOOT_ID] == '-';
    bool is_capped = json_is_number(json_object_get(json_object_get(service, "asked"), "cpus"));
    struct row row;
    const char **cell = row.cells;

    *cell++ = ry_text_at(service, "id");
    *cell++ = ry_text_at(service, "kind");
    *cell++ = is_boot_id ? ry_arena_format(arena, "%.*s", SHORT_BOOT_ID, node) : node;
    *cell++ = json_is_true(json_object_get(service, "starved")) ? "up, starved"
                                                                : ry_text_at(service, "state");
    *cell++ = ry_arena_format(arena, "%.2f / %.2f %s", number_at(service, "use", "cpus"),
                              number_at(service, "quota", "cpus"), is_capped ? "cap" : "auto");
    *cell++ = ry_arena_format(arena, "%g", number_at(service, "quota", "gpus"));
    *cell++ = ry_arena_format(arena, "%s / %s",
                              ry_size_words(number_at(service, "use", "memory_bytes")).text,
                              ry_size_words(number_at(service, "quota", "memory_bytes")).text);
    *cell++ = ry_arena_format(arena, "%.0f", number_at(service, NULL, "backlog"));
    *cell = ry_arena_format(arena, "%.0f", number_at(service, NULL, "items_done"));
    return row;
}

static void print_rows(const struct row *rows, size_t count)
{
    size_t widths[COLUMNS] = {0};

    for (size_t i = 0; i < count * COLUMNS; i++)
        widths[i % COLUMNS] =
            ry_max(widths[i % COLUMNS], strlen(rows[i / COLUMNS].cells[i % COLUMNS]));
    for (size_t i = 0; i < count; i++) {
        struct ry_buffer line = {0};

        for (size_t column = 0; column < COLUMNS; column++) {
            const char *cell = rows[i].cells[column];

            ry_buffer_append_printable(&line, ry_str_of(cell));
            if (column + 1 < COLUMNS)
                ry_buffer_format(&line, "%*s", (int)(widths[column] - strlen(cell) + 2), "");
        }
        print_buffer(&line);
    }
}

size_t ry_print_services(const json_t *services, const char *only)
{
    struct ry_arena arena = {0};
    struct row *rows = ry_arena_alloc(&arena, (json_array_size(services) + 1) * sizeof *rows);
    size_t count = 0;

    for (size_t i = 0; rows && i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);

        if (!only || strcmp(only, ry_text_at(service, "id")) == 0 ||
            strcmp(only, ry_text_at(service, "kind")) == 0)
            rows[++count] = describe(service, &arena);
    }
    if (count) {
        rows[0] = (struct row){{"ID", "KIND", "NODE", "STATE", "CPU USE / QUOTA", "GPUS",
                                "MEMORY USE / QUOTA", "BACKLOG", "DONE"}};
        print_rows(rows, count + 1);
    }
    ry_arena_free(&arena);
    return count;
}
