/* literals.h: values as JSON, Python or Gemma spells them, read into JSON. Several templates print
 * values as Python does, and so their models write them. Private to this folder. */
#ifndef RY_MANAGER_CHAT_LITERALS_H
#define RY_MANAGER_CHAT_LITERALS_H

#include "rollout-manager/chat/call_reader.h"

#define RY_GEMMA_QUOTE "<|\"|>"

/* Each reads one call and adds it. Neither evaluates anything. */
bool ry_take_python_call(struct ry_call_reader *reader); /* f(a='x', b=[1, True]) */
bool ry_take_gemma_call(struct ry_call_reader *reader);  /* f{a:<|"|>x<|"|>,b:[1,true]} */

/* Appends all of `text` as JSON, if it is one such value. Otherwise it appends nothing. */
bool ry_literal_append(struct ry_buffer *out, struct ry_str text);

#endif
