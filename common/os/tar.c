#include "common/os/tar.h"

enum { BLOCK = 512, NUMBER_BITS = 36 };

struct header {
    char name[RY_LONGEST_TAR_NAME];
    char mode[8], user[8], group[8], size[12], modified[12], checksum[8];
    char type;
    char link[100];
    char magic[6], version[2];
    char owners_and_device[80];
    char prefix[167];
};

_Static_assert(sizeof(struct header) == BLOCK, "a header is one block");

static const char ZEROS[BLOCK];

/* It ends with NUL, unless the number needs the last digit too, which readers accept. */
static void write_octal(char *field, size_t size, uint64_t number)
{
    if (number >> 3 * (size - 1) == 0)
        field[--size] = '\0';
    for (; size; number >>= 3)
        field[--size] = (char)('0' + (number & 7));
}

static bool read_octal(const char *field, size_t size, uint64_t *number)
{
    size_t at = 0;

    for (*number = 0; at < size && field[at] >= '0' && field[at] <= '7'; at++)
        *number = *number << 3 | (uint64_t)(field[at] - '0');
    return at && (at == size || !field[at] || field[at] == ' ');
}

static uint64_t checksum_of(struct header header)
{
    uint64_t sum = 0;

    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < BLOCK; i++)
        sum += ((const unsigned char *)&header)[i];
    return sum;
}

bool ry_tar_write_header(struct ry_buffer *out, const char *name, uint64_t size, uint64_t modified,
                         struct ry_error *error)
{
    struct header header = {.mode = "0000644",
                            .user = "0000000",
                            .group = "0000000",
                            .type = '0',
                            .magic = "ustar",
                            .version = {'0', '0'}};

    if (strlen(name) > sizeof header.name || size >> NUMBER_BITS)
        return ry_fail(error, "%s does not fit an archive: the limits are %d characters and 64 GiB",
                       name, RY_LONGEST_TAR_NAME);
    memcpy(header.name, name, strnlen(name, sizeof header.name));
    write_octal(header.size, sizeof header.size, size);
    write_octal(header.modified, sizeof header.modified, modified);
    write_octal(header.checksum, sizeof header.checksum, checksum_of(header));
    ry_buffer_append(out, (struct ry_str){(const char *)&header, BLOCK});
    return true;
}

static size_t padding_after(uint64_t size)
{
    return (BLOCK - size % BLOCK) % BLOCK;
}

void ry_tar_write_padding(struct ry_buffer *out, uint64_t size)
{
    ry_buffer_append(out, (struct ry_str){ZEROS, padding_after(size)});
}

void ry_tar_write_end(struct ry_buffer *out)
{
    ry_buffer_append(out, (struct ry_str){ZEROS, BLOCK});
    ry_buffer_append(out, (struct ry_str){ZEROS, BLOCK});
}

bool ry_tar_read(struct ry_str *archive, struct ry_tar_member *member, struct ry_error *error)
{
    struct header header;
    uint64_t size, checksum;

    *member = (struct ry_tar_member){0};
    if (archive->size < BLOCK)
        return ry_fail(error, "the archive is cut short");
    memcpy(&header, archive->data, BLOCK);
    *archive = ry_str_from(*archive, BLOCK);
    if (memcmp(&header, ZEROS, BLOCK) == 0)
        return true;
    if (!read_octal(header.checksum, sizeof header.checksum, &checksum) ||
        checksum != checksum_of(header) || !read_octal(header.size, sizeof header.size, &size))
        return ry_fail(error, "the archive is damaged");
    memcpy(member->name, header.name, sizeof header.name);
    if (header.type != '0' || *header.prefix || !*member->name || *member->name == '/' ||
        strstr(member->name, ".."))
        return ry_fail(error, "the archive holds more than plain files with plain names");
    if (size > archive->size)
        return ry_fail(error, "the archive is cut short");
    member->bytes = ry_str_slice(*archive, 0, size);
    *archive = ry_str_from(*archive, size + padding_after(size));
    return true;
}
