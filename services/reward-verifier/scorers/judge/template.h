/* template.h: the text that a judge is asked, with {{placeholders}}. See docs/judge.md. */
#ifndef RY_VERIFIER_JUDGE_TEMPLATE_H
#define RY_VERIFIER_JUDGE_TEMPLATE_H

#include "common/base/arena.h"
#include "common/base/error.h"

enum { RY_LARGEST_TEMPLATE = 256 * 1024 };

enum ry_slot_kind {
    RY_SLOT_QUESTION,
    RY_SLOT_GOLD,
    RY_SLOT_RESPONSE,
    RY_SLOT_ANSWER,
    RY_SLOT_EXTRA_INFO,
    RY_SLOT_ASK_VERDICT,
    RY_SLOT_ASK_SCORE,
    RY_SLOT_KIND_COUNT,
};

struct ry_slot {
    struct ry_str before; /* The text since the last placeholder. */
    enum ry_slot_kind kind;
    struct ry_str name; /* As written, without braces or a question mark. */
    const char *key;    /* Of a member of extra_info; NULL for all of it. */
    bool is_optional;
};

/* It owns everything through `arena`, and never changes once read. */
struct ry_judge_template {
    struct ry_slot *slots;
    size_t count;
    struct ry_str ending;
    bool has[RY_SLOT_KIND_COUNT];
    struct ry_arena arena;
};

/* Each fills a zeroed template, whose arena the caller frees even after a failure. */
bool ry_template_parse(struct ry_judge_template *template, const char *file, struct ry_str text,
                       struct ry_error *error);

/* A NULL path gives the built-in one. */
bool ry_template_load(struct ry_judge_template *template, const char *path, struct ry_error *error);

#endif
