/* hash_table.h: uthash, configured once. Include this, never <uthash.h>. A table owns only its
 * buckets, which go with its last item or with HASH_CLEAR, and iterates in the order of adding. */
#ifndef RY_BASE_HASH_TABLE_H
#define RY_BASE_HASH_TABLE_H

#include <stddef.h>

/* Seeded for each process, so that a client cannot choose keys that collide. */
unsigned ry_hash_key(const void *key, size_t size);

#define HASH_FUNCTION(key, size, hash) ((hash) = ry_hash_key(key, size))
#define HASH_NONFATAL_OOM 1

#include <uthash.h>

/* Check this after every HASH_ADD: without memory, the item stays out and the table is unchanged.
 */
#define RY_HASH_WAS_ADDED(item) ((item)->hh.tbl != NULL)

#endif
