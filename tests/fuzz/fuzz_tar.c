/* The archive in which a manager sends the results of self-play. */
#include "common/os/tar.h"
#include "tests/fuzz/fuzz.h"

static void check_member(const struct ry_tar_member *member)
{
    struct ry_buffer written = {0};
    struct ry_tar_member again;
    struct ry_error error;

    require(*member->name != '/' && !strstr(member->name, ".."), "it stays in its directory");
    require(ry_tar_write_header(&written, member->name, member->bytes.size, 0, &error), "it fits");
    ry_buffer_append(&written, member->bytes);
    ry_tar_write_padding(&written, member->bytes.size);
    struct ry_str archive = ry_buffer_text(&written);

    require(ry_tar_read(&archive, &again, &error) && !archive.size &&
                strcmp(again.name, member->name) == 0 && ry_str_equal(again.bytes, member->bytes),
            "it reads the same when it is written");
    ry_buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str archive = {(const char *)data, size};
    struct ry_tar_member member;
    struct ry_error error;

    while (ry_tar_read(&archive, &member, &error) && *member.name)
        check_member(&member);
    return 0;
}
