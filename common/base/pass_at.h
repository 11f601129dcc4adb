/* pass_at.h: the unbiased estimate of pass@k. */
#ifndef RY_BASE_PASS_AT_H
#define RY_BASE_PASS_AT_H

#include <stddef.h>

/* The chance that k of the samples, drawn without replacement, hold a correct one. */
static inline double ry_pass_at(size_t samples, size_t correct, size_t k)
{
    double all_wrong = 1;

    for (size_t drawn = 0; drawn < k && all_wrong > 0; drawn++)
        all_wrong *= (double)(samples - correct - drawn) / (double)(samples - drawn);
    return 1 - all_wrong;
}

#endif
