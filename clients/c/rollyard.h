/* rollyard.h: scoring and planning in your own process. The manual is docs/c-library.md.
 *
 * The library installs no signal handler, and never aborts on input. Without facilities it starts
 * no thread or process. Text is UTF-8. */
#ifndef ROLLYARD_H
#define ROLLYARD_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROLLYARD_API __attribute__((visibility("default")))

/* Borrowed, and not ended by a NUL. `data` is NULL for none. */
struct rollyard_text {
    const char *data;
    size_t size;
};

/* Filled in by a call that fails. */
struct rollyard_error {
    char message[512];
};

/* Either a response and its gold, or `json`: a whole row, as `rollyard score` reads it. */
struct rollyard_row {
    struct rollyard_text response;
    struct rollyard_text gold;
    struct rollyard_text json;
};

enum rollyard_status {
    ROLLYARD_CORRECT,
    ROLLYARD_INCORRECT,
    ROLLYARD_PARTIAL,
    ROLLYARD_NO_ANSWER,
    ROLLYARD_UNDECIDED,
    ROLLYARD_ERROR, /* Not the model's fault. The reward is NaN, unless on_error=lowest. */
};

struct rollyard_result {
    enum rollyard_status status;
    double reward;
    struct rollyard_text extracted;
    struct rollyard_text reason;
    struct rollyard_text parts;  /* A JSON object, from a scorer that has parts. */
    struct rollyard_text extras; /* A JSON object, from a scorer that has more to tell. */
};

/* The sandbox for code, and the workers for Python reward functions. They start when they are first
 * needed, and again in a forked child. Any number of threads and scorers may share them. */
struct rollyard_facilities;

/* Each setting is KEY=VALUE, for a flag of `rollyard score`: "allow_code=true",
 * "rewards=NAME=FILE:FUNCTION". They are copied, and win over the ROLLYARD_* variables, which are
 * read now. NULL on failure. */
ROLLYARD_API struct rollyard_facilities *
rollyard_facilities_new(const char *const *settings, size_t count, struct rollyard_error *error);

/* Ends their processes, or has the last row in progress do so. A later row starts them again. */
ROLLYARD_API void rollyard_facilities_stop(struct rollyard_facilities *facilities);

/* Also stops them. Call it after the last call on their scorers. Accepts NULL. */
ROLLYARD_API void rollyard_facilities_free(struct rollyard_facilities *facilities);

/* One thread uses a scorer at a time; make one for each thread. */
struct rollyard_scorer;

/* `name` is NULL for "math". Each option is KEY=VALUE. Both are copied. NULL on failure, such as an
 * unknown name or option. */
ROLLYARD_API struct rollyard_scorer *rollyard_scorer_new(const char *name,
                                                         const char *const *options,
                                                         size_t option_count,
                                                         struct rollyard_error *error);

/* The same, for a scorer that may use these facilities. It borrows them; they may be NULL. */
ROLLYARD_API struct rollyard_scorer *
rollyard_scorer_new_with(struct rollyard_facilities *facilities, const char *name,
                         const char *const *options, size_t option_count,
                         struct rollyard_error *error);

/* Fails on an option that the scorer does not read. rollyard_scorer_new accepts one, since a row
 * may name another scorer; where none will, call this before the first row. */
ROLLYARD_API bool rollyard_scorer_check_options(const struct rollyard_scorer *scorer,
                                                struct rollyard_error *error);

/* Has a long rollyard_score call `goes_on` on its own thread, about every 50 ms. If that returns
 * false the call fails at once; costly rows that have begun end in the background. */
ROLLYARD_API void rollyard_scorer_watch(struct rollyard_scorer *scorer,
                                        bool (*goes_on)(void *context), void *context);

/* A result for each row, which the scorer owns, with its text, until the next call on it. A row
 * that cannot be scored is a result too: NULL means that memory for the results ran out, and then
 * errno is ENOMEM; or that the facilities did not start, or the call was interrupted. Costly rows
 * are spread over threads of the library. */
ROLLYARD_API const struct rollyard_result *rollyard_score(struct rollyard_scorer *scorer,
                                                          const struct rollyard_row *rows,
                                                          size_t count,
                                                          struct rollyard_error *error);

/* Call it on the thread that last scored, to free that thread's caches too. Accepts NULL. */
ROLLYARD_API void rollyard_scorer_free(struct rollyard_scorer *scorer);

/* As in result lines, such as "no_answer". Static. */
ROLLYARD_API const char *rollyard_status_name(enum rollyard_status status);

/* Takes the body of POST /v1/plan, and returns its reply as a C string for free(). NULL if the
 * request is wrong or nothing fits. Safe from any thread. */
ROLLYARD_API char *rollyard_plan(struct rollyard_text request, struct rollyard_error *error);

/* Such as "0.1.0". Static. */
ROLLYARD_API const char *rollyard_version(void);

#ifdef __cplusplus
}
#endif

#endif
