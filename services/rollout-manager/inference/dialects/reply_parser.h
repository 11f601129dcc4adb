/* reply_parser.h: one JSON reply of an engine, or one event of its stream, read in a single pass.
 */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_REPLY_PARSER_H
#define RY_MANAGER_INFERENCE_DIALECTS_REPLY_PARSER_H

#include "common/json/json_scan.h"
#include "rollout-manager/inference/generation.h"

/* What to do with an object's member. An array stands for each of its elements. A table ends with
 * a NULL key, whose `field` gets the whole of any member that is not listed. */
struct ry_reply_member {
    const char *key;
    enum {
        RY_REPLY_SKIPPED,
        RY_REPLY_TEXT,
        RY_REPLY_REASONING,
        RY_REPLY_TOOL_CALL,
        RY_REPLY_ID,
        RY_REPLY_LOGPROB_ID,
        RY_REPLY_LOGPROB,
        RY_REPLY_TRIPLE, /* [logprob, id, text] */
        RY_REPLY_COUNT,
        RY_REPLY_FINISH,
        RY_REPLY_MESSAGE,
        RY_REPLY_STATUS,
        RY_REPLY_ERROR,
        RY_REPLY_VERSION, /* These two are engine fields too. */
        RY_REPLY_SPANS,   /* The whole list. */
        RY_REPLY_OTHER,   /* Kept as an engine field. */
    } field;
    const struct ry_reply_member *inside;
};

/* Zero is empty. It owns its buffers, and is reused from reply to reply. */
struct ry_reply_piece {
    struct ry_generation generation;
    struct ry_number_list logprob_ids; /* The tokens that the logprobs are of, where it says. */
    bool has_text;
    bool keeps_unknown_fields;
    bool has_count;
    bool has_failed;
    double failure_status;        /* What an error inside a 200 says its status is; 0 if nothing. */
    struct ry_json_value message; /* An error's. It borrows from the reply. */
    const char *problem;          /* Static. */

    /* The engine's version string, and its list of spans. They borrow, and have no text if absent.
     */
    struct ry_json_value version;
    struct ry_json_value spans;
};

/* False, with `problem` set, if the JSON is not what `table` describes. */
bool ry_reply_piece_read(struct ry_reply_piece *piece, const struct ry_reply_member *table,
                         struct ry_str json, bool keeps_unknown_fields);

void ry_reply_piece_free(struct ry_reply_piece *piece);

/* 0 for anything but a whole number of up to ten digits. */
size_t ry_json_count(struct ry_json_value value);

/* Adds a JSON array of token ids. False if it is anything else. */
bool ry_read_token_ids(struct ry_json_value array, struct ry_number_list *ids);

#endif
