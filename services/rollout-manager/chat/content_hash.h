/* content_hash.h: hashes of what a text or a JSON value says, however it is spelled. They take a
 * word at a time, and are the same on every machine. Not for secrets. Nothing here allocates. */
#ifndef RY_MANAGER_CHAT_CONTENT_HASH_H
#define RY_MANAGER_CHAT_CONTENT_HASH_H

#include "common/base/text.h"

uint64_t ry_content_hash(struct ry_str text);

/* Of a value that json_scan.h accepts. Space, escapes and the order of members make no difference,
 * and numbers count as doubles. Empty text is null. */
uint64_t ry_json_content_hash(struct ry_str json);

/* The same for a call's arguments, where one that is false or null counts as absent: agents fill in
 * such defaults before they send a call back, as Claude Code does for each edit. */
uint64_t ry_arguments_hash(struct ry_str object);

#endif
