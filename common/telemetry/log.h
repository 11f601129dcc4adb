/* log.h: one line on standard error for each event: a constant message, and named fields. */
#ifndef RY_TELEMETRY_LOG_H
#define RY_TELEMETRY_LOG_H

#include <stdbool.h>
#include <stddef.h>

enum ry_level { RY_DEBUG, RY_INFO, RY_WARNING, RY_FAILURE, RY_LEVEL_COUNT };

extern const char *const ry_level_names[RY_LEVEL_COUNT];

struct ry_log {
    const char *service; /* Borrowed. */
    enum ry_level least;
    bool is_text; /* For a terminal; otherwise JSON. */
};

struct ry_log_field {
    const char *key;
    const char *text; /* NULL for a number. Any bytes are safe: they are escaped. */
    double number;
};

static inline struct ry_log_field ry_log_text(const char *key, const char *text)
{
    return (struct ry_log_field){key, text, 0};
}

static inline struct ry_log_field ry_log_number(const char *key, double number)
{
    return (struct ry_log_field){key, NULL, number};
}

/* RY_LOG(log, level, message, field...). Safe from any thread. */
#define RY_LOG(log, level, ...) ry_log_write(log, level, __VA_ARGS__, ry_log_text(NULL, NULL))

void ry_log_write(const struct ry_log *log, enum ry_level level, const char *message, ...);

#endif
