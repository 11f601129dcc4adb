/* csv_header.h: finds a table's header line and its separator. */
#ifndef RY_ROWS_CSV_HEADER_H
#define RY_ROWS_CSV_HEADER_H

#include "common/rows/columns.h"

#include <csv.h>

struct ry_csv_header {
    char separator;
    enum ry_needs needs;
    size_t column_count;
    size_t chosen[RY_FIELD_COUNT];
    uint64_t hash; /* Of its cells, chained with ry_hash_text, to know it if it comes again. */
    size_t end;    /* Where the header line ends in the text. */
    uint64_t line; /* Its number, from 1. */
};

/* Looks through the first lines of `text` for one that names a response and a gold, so titles and
 * notes above the header do no harm. */
bool ry_csv_find_header(struct ry_str text, const struct ry_column_names *names,
                        struct ry_csv_header *header, struct ry_error *error);

/* Prepares libcsv for this separator. The caller ends with csv_free. */
void ry_csv_parser_init(struct csv_parser *parser, char separator);

#endif
