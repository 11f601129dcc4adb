#include "common/rows/file_list.h"

#include "common/base/values.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ADVICE "; name the files to read"

enum { SHORTEST_HASH = 4 }; /* A part of a UUID. */

static bool add_file(struct ry_file_list *list, const char *path, struct ry_error *error)
{
    const char **paths = ry_arena_grow(&list->arena, list->paths, list->count, sizeof *paths);

    if (list->arena.failed)
        return ry_fail(error, "out of memory");
    paths[list->count++] = path;
    list->paths = paths;
    return true;
}

static int may_hold_rows(const struct dirent *entry)
{
    return !ry_is_one_of(entry->d_name[0], "._") && strncasecmp(entry->d_name, "README", 6) != 0 &&
           strncasecmp(entry->d_name, "LICENSE", 7) != 0;
}

static struct ry_str without_ending(const char *name)
{
    static const char *const endings[] = {".gz",  ".jsonl", ".ndjson", ".json",
                                          ".csv", ".tsv",   ".parquet"};
    struct ry_str stem = ry_str_of(name);

    for (size_t i = 0; i < RY_COUNT(endings); i++) {
        struct ry_str ending = ry_str_of(endings[i]);

        if (stem.size > ending.size &&
            ry_str_equal_nocase(ry_str_from(stem, stem.size - ending.size), ending))
            stem.size -= ending.size;
    }
    return stem;
}

static bool is_hex_digit(char c)
{
    return isxdigit((unsigned char)c);
}

/* A name without its numbers and hashes. */
struct pattern {
    char text[NAME_MAX + 1];
};

static struct pattern pattern_of(struct ry_str stem)
{
    struct pattern pattern = {0};
    size_t size = 0;

    for (size_t at = 0; at < stem.size;) {
        size_t end = ry_max(ry_str_skip(stem, at, ry_is_alnum), at + 1);
        bool is_hash = end - at >= SHORTEST_HASH && ry_str_skip(stem, at, is_hex_digit) == end;

        for (; at < end; at++)
            if (!is_hash && !ry_is_digit(stem.data[at]))
                pattern.text[size++] = stem.data[at];
    }
    return pattern;
}

/* The 4 of train-00001-of-00004, or 0. */
static size_t stated_count(const char *name)
{
    const char *of = strstr(name, "-of-");

    return of && of > name && ry_is_digit(of[-1]) && ry_is_digit(of[4]) ? strtoul(of + 4, NULL, 10)
                                                                        : 0;
}

static bool check_names(const char *directory, struct dirent *const *entries, size_t count,
                        struct ry_error *error)
{
    struct pattern first = pattern_of(without_ending(entries[0]->d_name));

    for (size_t i = 1; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *previous = entries[i - 1]->d_name;

        if (strcmp(pattern_of(without_ending(name)).text, first.text) != 0)
            return ry_fail(error, "%s holds %s and %s, which are not shards of one set" ADVICE,
                           directory, entries[0]->d_name, name);
        if (ry_str_equal(without_ending(name), without_ending(previous)))
            return ry_fail(error, "%s holds %s and %s, which may be the same rows twice" ADVICE,
                           directory, previous, name);
    }
    for (size_t i = 0; i < count; i++) {
        size_t stated = stated_count(entries[i]->d_name);

        if (stated && stated != count)
            return ry_fail(error, "%s holds %zu shard%s, but %s is one of %zu" ADVICE, directory,
                           count, ry_plural(count), entries[i]->d_name, stated);
    }
    return true;
}

static bool add_shard(struct ry_file_list *list, const char *directory, const char *name,
                      struct ry_error *error)
{
    const char *slash = ry_str_ends_with(ry_str_of(directory), "/") ? "" : "/";
    const char *path = ry_arena_format(&list->arena, "%s%s%s", directory, slash, name);
    struct stat status;

    if (!add_file(list, path, error))
        return false;
    if (stat(path, &status) != 0)
        return ry_fail_errno(error, "cannot open %s", path);
    return S_ISREG(status.st_mode) ||
           ry_fail(error, "%s holds %s, which is %s" ADVICE, directory, name,
                   S_ISDIR(status.st_mode) ? "a directory" : "not a plain file");
}

static bool add_directory(struct ry_file_list *list, const char *directory, struct ry_error *error)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, may_hold_rows, versionsort);

    if (count < 0)
        return ry_fail_errno(error, "cannot read the directory %s", directory);
    bool is_added = count > 0 || ry_fail(error, "the directory %s has no files of rows", directory);

    for (int i = 0; is_added && i < count; i++)
        is_added = add_shard(list, directory, entries[i]->d_name, error);
    is_added = is_added && check_names(directory, entries, (size_t)count, error);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return is_added;
}

bool ry_file_list_add(struct ry_file_list *list, const char *path, struct ry_error *error)
{
    struct stat status = {0};

    if (strcmp(path, "-") != 0 && stat(path, &status) != 0)
        return ry_fail_errno(error, "cannot open %s", path);
    list->is_set = list->count > 0 || S_ISDIR(status.st_mode);
    return S_ISDIR(status.st_mode) ? add_directory(list, path, error) : add_file(list, path, error);
}

void ry_file_list_free(struct ry_file_list *list)
{
    ry_arena_free(&list->arena);
    *list = (struct ry_file_list){0};
}
