/* metrics.h: Prometheus's text format. Each module keeps its own counters, and writes them when
 * asked. Names get the prefix "rollyard_"; one that ends in "_total" is a counter. */
#ifndef RY_TELEMETRY_METRICS_H
#define RY_TELEMETRY_METRICS_H

#include "common/base/buffer.h"

#include <stdatomic.h>

/* A metric without labels. */
void ry_metric(struct ry_buffer *out, const char *name, const char *help, double value);

/* A metric with a label: the heading once, then a sample for each of the label's values. */
void ry_metric_heading(struct ry_buffer *out, const char *name, const char *help);
void ry_metric_sample(struct ry_buffer *out, const char *name, const char *label,
                      const char *label_value, double value);

enum { RY_HISTOGRAM_BOUNDS = 12 };

/* Durations. Zero is empty. Safe from any thread. */
struct ry_histogram {
    atomic_uint_least64_t counts[RY_HISTOGRAM_BOUNDS + 1];
    atomic_uint_least64_t nanoseconds;
};

void ry_histogram_add(struct ry_histogram *histogram, double seconds);
void ry_histogram_write(struct ry_buffer *out, const char *name, const char *help,
                        struct ry_histogram *histogram);

#endif
