#include "common/json/json_dump.h"

#include "common/os/output.h"

#include <math.h>

static int append(const char *text, size_t size, void *out)
{
    ry_buffer_append(out, (struct ry_str){text, size});
    return 0;
}

void ry_json_dump(struct ry_buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append, out, flags) != 0)
        out->failed = true;
}

bool ry_json_save(const char *path, const json_t *value, struct ry_error *error)
{
    struct ry_buffer text = {0};

    ry_json_dump(&text, value, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    ry_buffer_append_char(&text, '\n');
    bool is_saved = text.failed ? ry_fail(error, "out of memory")
                                : ry_output_save(path, ry_buffer_text(&text), error);

    ry_buffer_free(&text);
    return is_saved;
}

json_t *ry_real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *ry_message_or_null(const char *message)
{
    size_t size = strlen(message);
    json_t *text = NULL;

    while (size && !(text = json_stringn(message, size)))
        size--;
    return text ? text : json_null();
}
