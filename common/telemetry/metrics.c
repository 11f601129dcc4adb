#include "common/telemetry/metrics.h"

static const double bounds[RY_HISTOGRAM_BOUNDS] = {0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03,
                                                   0.1,    0.3,    1,     3,     10,   30};

static void write_heading(struct ry_buffer *out, const char *name, const char *help,
                          const char *type)
{
    ry_buffer_format(out, "# HELP rollyard_%s %s\n# TYPE rollyard_%s %s\n", name, help, name, type);
}

void ry_metric_heading(struct ry_buffer *out, const char *name, const char *help)
{
    write_heading(out, name, help,
                  ry_str_ends_with(ry_str_of(name), "_total") ? "counter" : "gauge");
}

void ry_metric(struct ry_buffer *out, const char *name, const char *help, double value)
{
    ry_metric_heading(out, name, help);
    ry_buffer_format(out, "rollyard_%s %.15g\n", name, value);
}

void ry_metric_sample(struct ry_buffer *out, const char *name, const char *label,
                      const char *label_value, double value)
{
    ry_buffer_format(out, "rollyard_%s{%s=\"", name, label);
    for (const char *c = label_value; *c; c++) {
        if (ry_is_one_of(*c, "\\\"\n"))
            ry_buffer_append_char(out, '\\');
        ry_buffer_append_char(out, (char)(*c == '\n' ? 'n' : *c));
    }
    ry_buffer_format(out, "\"} %.15g\n", value);
}

void ry_histogram_add(struct ry_histogram *histogram, double seconds)
{
    size_t bucket = 0;

    while (bucket < RY_HISTOGRAM_BOUNDS && seconds > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->nanoseconds += (uint64_t)(seconds * 1e9);
}

void ry_histogram_write(struct ry_buffer *out, const char *name, const char *help,
                        struct ry_histogram *histogram)
{
    unsigned long long count = 0;

    write_heading(out, name, help, "histogram");
    for (size_t i = 0; i < RY_HISTOGRAM_BOUNDS; i++) {
        count += histogram->counts[i];
        ry_buffer_format(out, "rollyard_%s_bucket{le=\"%g\"} %llu\n", name, bounds[i], count);
    }
    count += histogram->counts[RY_HISTOGRAM_BOUNDS];
    ry_buffer_format(out, "rollyard_%s_bucket{le=\"+Inf\"} %llu\n", name, count);
    ry_buffer_format(out, "rollyard_%s_sum %.9f\n", name, (double)histogram->nanoseconds / 1e9);
    ry_buffer_format(out, "rollyard_%s_count %llu\n", name, count);
}
