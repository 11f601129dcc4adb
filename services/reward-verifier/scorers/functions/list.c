#include "reward-verifier/scorers/functions/list.h"

#include "common/base/take.h"
#include "reward-verifier/core/scorer.h"
#include "reward-verifier/scorers/text/python_text.h"

enum { LONGEST_NAME = 64, LONGEST_QUOTE = 200 };

static bool is_in_scorer_name(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "_-.");
}

static bool consists_of(struct ry_str text, bool (*accepts)(char))
{
    return text.size && ry_str_skip(text, 0, accepts) == text.size;
}

static struct ry_str folder_of(const char *file)
{
    const char *slash = strrchr(file, '/');

    return (struct ry_str){file, slash ? (size_t)(slash + 1 - file) : 0};
}

static const char *name_problem(const struct ry_function_list *list, struct ry_str scorer)
{
    if (!consists_of(scorer, is_in_scorer_name) || scorer.size > LONGEST_NAME)
        return "a NAME is 1 to 64 letters, digits, dots, dashes and underscores";
    for (size_t i = 0; i < ry_scorer_count; i++)
        if (ry_str_equal_nocase(scorer, ry_str_of(ry_scorers[i]->name)))
            return "a built-in scorer has that name; put another NAME= before the file";
    for (size_t i = 0; i < list->count; i++)
        if (ry_str_equal_nocase(scorer, ry_str_of(list->items[i].scorer)))
            return "an earlier function has that name; put another NAME= before the file";
    return NULL;
}

/* Returns what is wrong with it, or NULL. */
static const char *add(struct ry_function_list *list, struct ry_str item, struct ry_arena *arena)
{
    size_t equals = ry_str_find(item, 0, "=");
    bool is_named = equals < ry_str_find(item, 0, "/");
    struct ry_str file = is_named ? ry_str_from(item, equals + 1) : item;
    size_t colon = ry_str_find_last(file, ":");
    struct ry_str name = RY_STR("compute_score");

    if (colon != RY_NOT_FOUND && ry_str_find(file, colon, "/") == RY_NOT_FOUND) {
        name = ry_str_trim(ry_str_from(file, colon + 1));
        file = ry_str_slice(file, 0, colon);
    }
    file = ry_str_trim(file);
    if (!file.size || !consists_of(name, ry_py_is_name_byte))
        return "it must be [NAME=]FILE[:FUNCTION]";
    if (list->count == RY_MOST_FUNCTIONS)
        return "the limit is 64 functions";
    struct ry_str scorer = is_named ? ry_str_trim(ry_str_slice(item, 0, equals)) : name;
    const char *problem = name_problem(list, scorer);

    if (problem)
        return problem;
    struct ry_reward_function *added = &list->items[list->count++];

    *added =
        (struct ry_reward_function){.scorer = ry_arena_format(arena, "%.*s", RY_STR_ARG(scorer)),
                                    .file = ry_arena_format(arena, "%.*s", RY_STR_ARG(file)),
                                    .name = ry_arena_format(arena, "%.*s", RY_STR_ARG(name))};
    while (!ry_str_equal(folder_of(list->items[added->folder].file), folder_of(added->file)))
        added->folder++;
    return arena->failed ? "out of memory" : NULL;
}

bool ry_function_list_read(struct ry_function_list *list, struct ry_str text,
                           struct ry_arena *arena, struct ry_error *error)
{
    list->count = 0;
    while (text.size) {
        struct ry_str item = ry_take_item(&text);
        const char *problem = item.size ? add(list, item, arena) : NULL;

        if (problem)
            return ry_fail(error, "--rewards cannot take \"%.*s\": %s",
                           RY_STR_ARG(ry_str_clip(item, LONGEST_QUOTE)), problem);
    }
    return list->count || ry_fail(error, "--rewards names no function");
}
