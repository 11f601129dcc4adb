/* The names in a directory of shards, a name to a line. */
#include "common/base/take.h"
#include "common/os/files.h"
#include "common/rows/file_list.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum { MOST_FILES = 8 };

static void make_file(const char *directory, struct ry_str name)
{
    char text[NAME_MAX + 1];

    snprintf(text, sizeof text, "%.*s", RY_STR_ARG(name));
    int file = strchr(text, '/') ? -1 : creat(ry_path_in(directory, text).text, 0600);

    if (file >= 0)
        close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str rest = {(const char *)data, size};
    struct ry_file_list list = {0};
    struct ry_path directory;
    struct ry_error error;

    require(ry_make_temporary_directory(&directory, &error), "there is a place for the files");
    for (int i = 0; i < MOST_FILES && rest.size; i++)
        make_file(directory.text, ry_take_until(&rest, "\n"));
    if (ry_file_list_add(&list, directory.text, &error)) {
        require(list.is_set && list.count > 0, "a directory gives a set of files");
        for (size_t i = 1; i < list.count; i++)
            require(strverscmp(list.paths[i - 1], list.paths[i]) < 0, "each comes once, in order");
    }
    ry_file_list_free(&list);
    require(ry_remove_tree(directory.text, &error), "the files can be removed");
    return 0;
}
