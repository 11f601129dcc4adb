/* zarr.h: arrays in the directory format of Zarr v2, written a row at a time. */
#ifndef RY_MANAGER_SELFPLAY_ZARR_H
#define RY_MANAGER_SELFPLAY_ZARR_H

#include "common/base/error.h"
#include "common/base/text.h"

enum { RY_MOST_ROW_DIMENSIONS = 3 };

struct ry_zarr_layout {
    const char *name;
    char kind; /* As in NumPy: i or f. */
    unsigned item_size;
    unsigned chunk_rows;
    unsigned row_shape[RY_MOST_ROW_DIMENSIONS]; /* Up to the first 0. */
};

struct ry_zarr_array;

/* In the directory `group`, which is made if need be. NULL on failure. */
struct ry_zarr_array *ry_zarr_open(const char *group, const struct ry_zarr_layout *layout,
                                   struct ry_error *error);

/* A new row of zeros, to be filled before the next call. NULL on failure. */
void *ry_zarr_add_row(struct ry_zarr_array *array, struct ry_error *error);

/* The array is whole and on disk when it returns. */
bool ry_zarr_finish(struct ry_zarr_array *array, struct ry_error *error);

/* Accepts NULL. */
void ry_zarr_close(struct ry_zarr_array *array);

/* Makes a directory of arrays a group. `attributes` is a JSON object. */
bool ry_zarr_finish_group(const char *group, struct ry_str attributes, struct ry_error *error);

#endif
