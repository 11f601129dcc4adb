/* options.h: a scorer's settings, as the user typed them. */
#ifndef RY_VERIFIER_CORE_OPTIONS_H
#define RY_VERIFIER_CORE_OPTIONS_H

#include "common/base/error.h"
#include "common/base/text.h"

enum { RY_MOST_OPTION_KEYS = 64 };

/* The keys that scorers have looked up, which tells an option that none of them reads. */
struct ry_option_keys {
    const char *items[RY_MOST_OPTION_KEYS];
    size_t count;
};

/* Borrowed strings of the form KEY=VALUE. A KEY alone means KEY=true, and the last one wins. */
struct ry_options {
    const char *const *items;
    size_t count;
    struct ry_option_keys *asked; /* May be NULL. Every look-up adds its key, which is static. */
};

void ry_option_keys_add(struct ry_option_keys *keys, const char *key);
bool ry_option_keys_have(const struct ry_option_keys *keys, struct ry_str key);

struct ry_str ry_option_key(const char *option);

/* NULL where the key is absent. */
const char *ry_option_text(const struct ry_options *options, const char *key);

/* Each leaves `value` alone where the key is absent, and fails where it is there but wrong. */
bool ry_option_flag(const struct ry_options *options, const char *key, bool *value,
                    struct ry_error *error);

/* Accepts low <= value < high. */
bool ry_option_number(const struct ry_options *options, const char *key, double low, double high,
                      double *value, struct ry_error *error);

#endif
