#include "clients/cli/output_name.h"

#include "common/base/take.h"

static const struct {
    const char *endings;
    const char *advice;
} formats[] = {
    {"parquet",
     "the command of the Python package writes Parquet: pip install 'rollyard[parquet]'"},
    {"gz gzip tgz zst zstd bz2 xz lz4 zip", "name it .jsonl, and compress it afterwards"},
    {"csv tsv xls xlsx ods pq parq arrow feather orc avro npy npz pkl pickle pt h5 db sqlite",
     "name it .jsonl"},
};

/* NULL for a name that may hold JSON Lines. */
static const char *advice_for(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;

    for (size_t i = 0; dot && i < RY_COUNT(formats); i++)
        for (struct ry_str rest = ry_str_of(formats[i].endings); rest.size;)
            if (ry_str_equal_nocase(ry_take_until(&rest, " "), ry_str_of(dot + 1)))
                return formats[i].advice;
    return NULL;
}

bool ry_names_another_format(const char *path)
{
    return advice_for(path) != NULL;
}

bool ry_check_output_name(const char *flag, const char *path, struct ry_error *error)
{
    const char *advice = advice_for(path);

    return !advice || ry_fail(error, "%s writes plain JSON Lines, which a %s file is not; %s", flag,
                              strrchr(path, '.'), advice);
}
