/* export.h: a job's kept groups, read back from its journal in the forms that users get. */
#ifndef RY_MANAGER_ROLLOUTS_STORE_EXPORT_H
#define RY_MANAGER_ROLLOUTS_STORE_EXPORT_H

#include "rollout-manager/rollouts/store/query.h"

enum ry_export_form {
    RY_EXPORT_SAMPLES, /* A line for each sample. */
    RY_EXPORT_GROUPS,  /* A line for each group. */
    RY_EXPORT_SFT,     /* {"messages"} for each correct sample that came to its own end. */
};

/* Zero lets every sample pass. The texts are borrowed, and have NULL data for any. */
struct ry_sample_filter {
    bool has_status;
    enum ry_status status;
    struct ry_str prompt_id;
    struct ry_str data_source;
};

/* One thread uses it at a time. The caller may set the filter, and move the cursor and its end,
 * between groups. */
struct ry_export {
    struct ry_journal *journal;
    const struct ry_rollout_settings *settings;
    struct ry_group_cursor cursor;
    struct ry_sample_filter filter; /* For RY_EXPORT_SAMPLES. */
    struct ry_prompt prompt;
    struct ry_stored_group group;
    double *advantages;
    size_t next_sample; /* Of the group that has been read; 0 between groups. */
};

/* Covers what the reader `journal` had when it was opened, by step and prompt. It borrows both. The
 * close is due after a failure too. */
bool ry_export_open(struct ry_export *export, struct ry_journal *journal,
                    const struct ry_rollout_settings *settings, struct ry_error *error);

/* Narrows it to that step. */
void ry_export_choose_step(struct ry_export *export, uint64_t step);

/* Appends the next group, or as RY_EXPORT_SAMPLES the next sample, since each repeats the gold. It
 * appends nothing for one that is filtered out. RY_ABSENT after the last. */
enum ry_code ry_export_next(struct ry_export *export, enum ry_export_form form,
                            struct ry_buffer *out, struct ry_error *error);

/* Writes the rest to a file that appears whole or not at all. `goes_on`, unless it is NULL, is
 * asked before each piece. */
bool ry_export_save(struct ry_export *export, enum ry_export_form form, const char *path,
                    bool (*goes_on)(void *context), void *context, struct ry_error *error);

void ry_export_close(struct ry_export *export);

#endif
