#include "common/os/input.h"

#include "common/base/encoding.h"
#include "common/base/values.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { SIGNATURE_SIZE = 8, ZLIB_BUFFER_SIZE = 16 * 1024 };

struct ry_input {
    gzFile file; /* zlib passes plain files through. */
    const char *name;
    off_t size;
    struct ry_decoder *decoder; /* NULL for UTF-8. */
    struct ry_buffer undecoded;
    bool ended;
};

static const struct {
    const char *signature;
    const char *advice;
} binary_formats[] = {
    {"PAR1",
     "is a Parquet file. The Python package's command reads it, when given the file's name:\n"
     "  pip install 'rollyard[parquet]'\n"
     "Or convert it to JSON Lines:\n"
     "  python3 -c 'import pandas, sys; pandas.read_parquet(sys.argv[1]).to_json(sys.stdout,"
     " orient=\"records\", lines=True, double_precision=15)' FILE > rows.jsonl"},
    {"ARROW1", "is an Arrow file. Save it as JSON Lines first"},
    {"\xFF\xFF\xFF\xFF", "is an Arrow stream. Save it as JSON Lines first (Dataset.to_json)"},
    {"PK\x03\x04", "is a ZIP archive or a spreadsheet. Unpack it, or save the sheet as CSV"},
    {"\xD0\xCF\x11\xE0", "is an Excel workbook. Save the sheet as CSV"},
    {"\x28\xB5\x2F\xFD", "is compressed with zstd. Pipe it through `zstd -dc` and read -"},
    {"\xFD\x37zXZ", "is compressed with xz. Pipe it through `xz -dc` and read -"},
    {"BZh9", "is compressed with bzip2. Pipe it through `bzip2 -dc` and read -"},
    {"\x1F\x8B", "is compressed twice. Pipe it through `gzip -dc` and read -"},
};

static bool read_bytes(struct ry_input *input, struct ry_buffer *out, size_t size,
                       struct ry_error *error)
{
    char *end = ry_buffer_reserve(out, size);
    int status;

    if (!end)
        return ry_fail(error, "out of memory while reading %s", input->name);
    size_t count = gzfread(end, 1, size, input->file);

    gzerror(input->file, &status);
    if (status == Z_ERRNO)
        return ry_fail_errno(error, "cannot read %s", input->name);
    if (status != Z_OK)
        return ry_fail(error, "cannot read %s: the gzip data is %s near byte %lld", input->name,
                       status == Z_BUF_ERROR ? "cut short" : "damaged",
                       (long long)gzoffset(input->file));
    out->size += count;
    input->ended = count < size;
    return true;
}

static const struct {
    struct ry_str mark;
    const char *encoding; /* NULL for UTF-8. */
} byte_order_marks[] = {
    {{"\xEF\xBB\xBF", 3}, NULL},       {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
    {{"\0\0\xFE\xFF", 4}, "UTF-32BE"}, {{"\xFF\xFE", 2}, "UTF-16LE"},
    {{"\xFE\xFF", 2}, "UTF-16BE"},
};

static bool read_signature(struct ry_input *input, const char *encoding, struct ry_error *error)
{
    if (!read_bytes(input, &input->undecoded, SIGNATURE_SIZE, error))
        return false;
    struct ry_str start = ry_buffer_text(&input->undecoded);

    for (size_t i = 0; i < RY_COUNT(binary_formats); i++)
        if (ry_str_has_at(start, 0, binary_formats[i].signature))
            return ry_fail(error, "%s %s", input->name, binary_formats[i].advice);
    for (size_t i = 0; i < RY_COUNT(byte_order_marks); i++) {
        struct ry_str mark = byte_order_marks[i].mark;

        if (!ry_str_equal(ry_str_slice(start, 0, mark.size), mark))
            continue;
        encoding = byte_order_marks[i].encoding;
        input->undecoded.size -= mark.size;
        memmove(input->undecoded.data, start.data + mark.size, input->undecoded.size);
        break;
    }
    return !encoding || (input->decoder = ry_decoder_open(encoding, error));
}

static bool open_file(struct ry_input *input, const char *path, struct ry_error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    int fd =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    input->name = is_standard ? "standard input" : path;
    if (fd < 0)
        return ry_fail_errno(error, "cannot open %s", input->name);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        input->size = status.st_size;
    input->file = gzdopen(fd, "rb");
    if (!input->file) {
        close(fd);
        return ry_fail(error, "out of memory");
    }
    gzbuffer(input->file, ZLIB_BUFFER_SIZE);
    return true;
}

struct ry_input *ry_input_open(const char *path, const char *encoding, struct ry_error *error)
{
    struct ry_input *input = ry_allocate(sizeof *input, error);

    if (!input)
        return NULL;
    if (!open_file(input, path, error) || !read_signature(input, encoding, error)) {
        ry_input_close(input);
        return NULL;
    }
    return input;
}

bool ry_input_read(struct ry_input *input, struct ry_buffer *out, size_t size,
                   struct ry_error *error)
{
    struct ry_error cause;

    if (!input->decoder) {
        ry_buffer_append(out, ry_buffer_text(&input->undecoded));
        input->undecoded.size = 0;
        return read_bytes(input, out, size, error);
    }
    return read_bytes(input, &input->undecoded, size, error) &&
           (ry_decode(input->decoder, &input->undecoded, input->ended, out, &cause) ||
            ry_fail(error, "%s: %s", input->name, cause.message));
}

bool ry_input_ended(const struct ry_input *input)
{
    return input->ended && input->undecoded.size == 0;
}

const char *ry_input_name(const struct ry_input *input)
{
    return input->name;
}

double ry_input_progress(const struct ry_input *input)
{
    return input->size ? (double)gzoffset(input->file) / (double)input->size : -1;
}

void ry_input_close(struct ry_input *input)
{
    if (!input)
        return;
    if (input->file)
        gzclose(input->file);
    ry_decoder_close(input->decoder);
    ry_buffer_free(&input->undecoded);
    free(input);
}

bool ry_input_read_file(const char *path, size_t limit, struct ry_buffer *out,
                        struct ry_error *error)
{
    struct ry_input *input = ry_input_open(path, NULL, error);
    bool is_read = input != NULL;

    while (is_read && !ry_input_ended(input) && out->size <= limit && !out->failed)
        is_read = ry_input_read(input, out, 64 * 1024, error);
    if (is_read && out->size > limit)
        is_read = ry_fail(error, "%s is larger than the limit of %s", ry_input_name(input),
                          ry_size_words((double)limit).text);
    ry_input_close(input);
    return is_read && (!out->failed || ry_fail(error, "out of memory"));
}
