/* harness_sources.h: the Python that every sandbox interpreter loads before it forks. */
#ifndef RY_VERIFIER_CODE_HARNESS_SOURCES_H
#define RY_VERIFIER_CODE_HARNESS_SOURCES_H

struct ry_python_module {
    const char *name;
    const char *source;
};

/* Loaded in order, each importable by the later ones. Ends with a NULL name. The last module has
 * the run_program and run_examiner of sandbox.h. */
extern const struct ry_python_module ry_harness_modules[];

#endif
