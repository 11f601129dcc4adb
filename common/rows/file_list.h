/* file_list.h: the files that hold a data set's rows, given one by one or as directories of shards.
 *
 * A directory stands for its files, with the numbers in their names rising. Names that start with
 * ".", "_", README or LICENSE are left out. The rest must be shards of one set: files whose names
 * differ only in numbers, hashes and the format's ending. Anything else is refused, since it may be
 * another split, another copy or a result. */
#ifndef RY_ROWS_FILE_LIST_H
#define RY_ROWS_FILE_LIST_H

#include "common/base/arena.h"
#include "common/base/error.h"

/* Zero is empty. */
struct ry_file_list {
    const char **paths;
    size_t count;
    bool is_set; /* It is several files or a directory's, so a row's place includes its file. */
    struct ry_arena arena;
};

/* Adds a file, "-" for standard input, or a directory's shards. Borrows `path` until the free. */
bool ry_file_list_add(struct ry_file_list *list, const char *path, struct ry_error *error);

void ry_file_list_free(struct ry_file_list *list);

#endif
