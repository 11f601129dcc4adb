/* base64.h: the standard alphabet of RFC 4648. */
#ifndef RY_BASE_BASE64_H
#define RY_BASE_BASE64_H

#include "common/base/buffer.h"

void ry_base64_encode(struct ry_buffer *out, struct ry_str bytes);

/* Skips white space, and needs no padding. False if it stopped at something that is no base64. */
bool ry_base64_decode(struct ry_buffer *out, struct ry_str text);

#endif
