#include "clients/cli/cluster/jobs/words.h"

#include "clients/cli/cluster/table.h"

static void describe_time_left(struct ry_buffer *out, double seconds)
{
    unsigned long whole = (unsigned long)(seconds + 0.5);

    if (whole >= 3600)
        ry_buffer_format(out, "  %luh%02lum left", whole / 3600, whole / 60 % 60);
    else
        ry_buffer_format(out, "  %lu:%02lu left", whole / 60, whole % 60);
}

void ry_describe_outlook(struct ry_buffer *out, const json_t *status)
{
    const char *note = ry_text_at(status, *ry_text_at(status, "problem") ? "problem" : "held_back");

    if (json_is_number(json_object_get(status, "seconds_left")))
        describe_time_left(out, ry_number_at(status, "seconds_left"));
    if (*note)
        ry_buffer_append(out, RY_STR("  "));
    ry_buffer_append_printable(out, ry_str_of(note));
}

void ry_print_share(FILE *out, const char *name, double count, double total)
{
    if (count > 0)
        fprintf(out, "  %-12s%9.0f  %5.1f%%\n", name, count, 100 * count / total);
}
