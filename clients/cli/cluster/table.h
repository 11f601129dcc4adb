/* table.h: what the cluster says of itself, for a terminal. */
#ifndef RY_CLI_CLUSTER_TABLE_H
#define RY_CLI_CLUSTER_TABLE_H

#include "common/json/json_read.h"
#include <stdbool.h>

/* Those with this id or of this kind; all of them for NULL. Returns how many there were. */
size_t ry_print_services(const json_t *services, const char *only);

/* `before`, then the text with its controls escaped, then a new line. */
void ry_print_line(const char *before, const char *text);

/* With a line end; on one line if `indent` is 0. */
void ry_print_json(const json_t *value, unsigned indent);

#endif
