/* call_reader.h: a position in a model's text, and the steps of which the grammars of tool calls
 * are made. A step that fails may have moved, unless it says otherwise. Private to this folder. */
#ifndef RY_MANAGER_CHAT_CALL_READER_H
#define RY_MANAGER_CHAT_CALL_READER_H

#include "common/json/json_scan.h"
#include "rollout-manager/chat/message.h"

/* The calls borrow from `text` and `arena`, and have no ids yet. */
struct ry_call_reader {
    struct ry_str text;
    size_t at;
    struct ry_str tools; /* The request's. */
    struct ry_arena *arena;
    struct ry_tool_call *calls; /* NULL, or room for RY_MOST_MESSAGE_CALLS. */
    size_t call_count;
};

enum ry_call_place {
    RY_CALLS_ANYWHERE,   /* After an opener, among text. */
    RY_CALLS_ALONE,      /* They are the whole reply. The opener is the prompt's end. */
    RY_CALLS_IN_HARMONY, /* The opener is the prompt's end. */
};

struct ry_call_format {
    const char *name;
    enum ry_call_place place;
    const char *opener;

    /* Reads one call or several, from just after the opener. */
    bool (*read)(struct ry_call_reader *reader);
};

extern const struct ry_call_format ry_call_formats[];
extern const size_t ry_call_format_count;

/* Steps over any space and `mark`, or stays. */
bool ry_call_take(struct ry_call_reader *reader, const char *mark);

/* The text up to the next `mark`, which is stepped over. */
bool ry_call_take_until(struct ry_call_reader *reader, const char *mark, struct ry_str *text);

/* After any space. */
bool ry_call_take_name(struct ry_call_reader *reader, struct ry_str *name);
bool ry_call_take_json(struct ry_call_reader *reader, struct ry_json_value *value);

/* Fails for a name that is no tool's, arguments that are not a portable object, and one call more
 * than a message may have. */
bool ry_call_add(struct ry_call_reader *reader, struct ry_str name, struct ry_str arguments);

#endif
