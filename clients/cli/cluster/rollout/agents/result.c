#include "clients/cli/cluster/rollout/agents/result.h"

#include "common/json/json_write.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MEBIBYTE = 1024 * 1024, LARGEST_RESULT = 4 * MEBIBYTE };

static bool read_file(int file, struct ry_buffer *body, struct ry_error *error)
{
    struct stat facts;

    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return ry_fail(error, "it is not a plain file");
    if (facts.st_size == 0)
        return ry_fail(error, "it is empty");
    if (facts.st_size > LARGEST_RESULT)
        return ry_fail(error, "it is larger than %d MiB", LARGEST_RESULT / MEBIBYTE);
    char *room = ry_buffer_reserve(body, (size_t)facts.st_size);
    ssize_t count = room ? read(file, room, (size_t)facts.st_size) : -1;

    if (count < 0)
        return ry_fail_errno(error, "cannot read it");
    body->size = (size_t)count;
    return true;
}

bool ry_agent_result_read(const char *path, struct ry_buffer *body, struct ry_error *error)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    ry_buffer_clear(body);
    if (file < 0 && errno != ENOENT)
        return ry_fail_errno(error, "cannot open it");
    if (file < 0) {
        ry_buffer_append(body, RY_STR("{}"));
        return true;
    }
    bool is_read = read_file(file, body, error);

    close(file);
    return is_read;
}

void ry_agent_result_fail(struct ry_buffer *body, struct ry_str reason, bool is_retried)
{
    ry_buffer_clear(body);
    ry_buffer_append_char(body, '{');
    ry_json_put_string(body, "error", reason);
    if (is_retried)
        ry_json_put_bool(body, "retry", true);
    ry_buffer_append_char(body, '}');
}
