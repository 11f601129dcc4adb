#include "common/telemetry/log.h"

#include "common/json/json_write.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

const char *const ry_level_names[RY_LEVEL_COUNT] = {"debug", "info", "warning", "error"};

static void write_field(struct ry_buffer *line, bool is_text, struct ry_log_field field)
{
    ry_buffer_format(line, is_text ? " %s=" : ", \"%s\": ", field.key);
    if (field.text)
        ry_json_write_string(line, ry_str_of(field.text));
    else
        ry_buffer_format(line, "%.15g", field.number);
}

static void write_start(struct ry_buffer *line, const struct ry_log *log, enum ry_level level,
                        const char *message)
{
    struct timespec now;
    struct tm parts;
    char time[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    ry_buffer_format(line,
                     log->is_text ? "%s.%03ldZ %-7s %s: %s"
                                  : "{\"time\": \"%s.%03ldZ\", \"level\": \"%s\", "
                                    "\"service\": \"%s\", \"message\": \"%s\"",
                     time, now.tv_nsec / 1000000, ry_level_names[level], log->service, message);
}

void ry_log_write(const struct ry_log *log, enum ry_level level, const char *message, ...)
{
    struct ry_buffer line = {0};
    va_list fields;

    if (level < log->least)
        return;
    write_start(&line, log, level, message);
    va_start(fields, message);
    for (struct ry_log_field field; (field = va_arg(fields, struct ry_log_field)).key;)
        write_field(&line, log->is_text, field);
    va_end(fields);
    ry_buffer_append(&line, log->is_text ? RY_STR("\n") : RY_STR("}\n"));
    if (!line.failed)
        fwrite(line.data, 1, line.size, stderr);
    ry_buffer_free(&line);
}
