/* row.h: what goes into a scorer and what comes out. Both borrow all their text. */
#ifndef RY_ROWS_ROW_H
#define RY_ROWS_ROW_H

#include "common/base/arena.h"
#include "common/base/code.h"

#include <math.h>

struct ry_row {
    struct ry_str id; /* As JSON, so that a number stays a number. Empty for none. */
    struct ry_str response;
    const struct ry_str *golds; /* The acceptable answers. */
    size_t gold_count;
    bool gold_is_object; /* Then the one gold is that object's JSON. */
    bool gold_is_list;
    bool gold_is_number; /* Or a boolean. */

    /* Each is empty where the row has none. */
    struct ry_str record; /* All of the row, as a file or a request had it. */
    struct ry_str scorer;
    struct ry_str group;
    struct ry_str data_source;
    struct ry_str gold_json;      /* The gold as it was written, if that was as JSON. */
    struct ry_str prompt;         /* As JSON, since few scorers read it. */
    struct ry_str prompt_ending;  /* The last text that the chat template gave the model. */
    struct ry_str extra_info;     /* An object's JSON, or else any text. */
    struct ry_str options;        /* JSON, unless it was a string that holds none. */
    struct ry_str tool_calls;     /* As JSON. */
    struct ry_str earlier_reward; /* As JSON. */
};

enum ry_status {
    RY_CORRECT,
    RY_INCORRECT,
    RY_PARTIAL,
    RY_NO_ANSWER,
    RY_UNDECIDED,
    RY_ERROR, /* Not the model's fault, so it has no reward. */
    RY_STATUS_COUNT,
};

struct ry_result {
    enum ry_status status;
    double reward;           /* For an error NaN, unless the user asked for a value. */
    struct ry_str extracted; /* NULL data for none. */
    const char *reason;
    struct ry_str parts; /* A JSON object of each part's reward; empty for none. */
    struct ry_str
        extras; /* A JSON object on one line, of whatever else a scorer tells; likewise. */

    /* An error, as a reward function raised, hung, crashed or gave no score. */
    bool is_failed_call;

    /* An error, as the judge, a function's worker or the sandbox failed. Another try may succeed.
     */
    bool is_outage;

    enum ry_code code; /* Of an error that callers must tell from the others; else RY_OK. */
    uint64_t line;     /* Of an error's row, from 1; 0 for none. `reason` does not name it. */
};

const char *ry_status_name(enum ry_status status);

static inline struct ry_result ry_result_error(const char *reason)
{
    return (struct ry_result){.status = RY_ERROR, .reward = NAN, .reason = reason};
}

static inline struct ry_result ry_result_outage(const char *reason)
{
    return (struct ry_result){
        .status = RY_ERROR, .reward = NAN, .reason = reason, .is_outage = true};
}

/* Appends the inside of the result's JSON object, without an id. There the reason starts with the
 * line, if the result has one. */
void ry_result_write_members(struct ry_buffer *out, const struct ry_result *result);

/* Opens a JSON object with its id. `index` stands in for an empty `id`. */
void ry_result_write_start(struct ry_buffer *out, struct ry_str id, uint64_t index);

/* Appends the result as one line of JSON, which starts likewise. */
void ry_result_write(struct ry_buffer *out, struct ry_str id, uint64_t index,
                     const struct ry_result *result);

/* Reads back an object that ry_result_write wrote and json_scan.h has accepted. The result borrows
 * from `object` and `arena`. False if it is no result. */
bool ry_result_read(struct ry_str object, struct ry_arena *arena, struct ry_result *result);

#endif
