/* harmony.h: gpt-oss writes a reply as several messages, each on a channel and perhaps to a
 * function. Private to this folder. */
#ifndef RY_MANAGER_CHAT_HARMONY_H
#define RY_MANAGER_CHAT_HARMONY_H

#include "rollout-manager/chat/call_reader.h"

#define RY_HARMONY_START "<|start|>assistant"

/* Whether a reply starts with the rest of such a message's header. */
bool ry_is_harmony(struct ry_str text);

/* Reads one message that is a call, from after RY_HARMONY_START. */
bool ry_harmony_read_call(struct ry_call_reader *reader);

/* Reads all of the text, and sets the message's text and reasoning. Returns whether the model used
 * its channel for thinking. */
bool ry_harmony_read(struct ry_call_reader *reader, bool takes_calls,
                     struct ry_chat_message *message);

#endif
