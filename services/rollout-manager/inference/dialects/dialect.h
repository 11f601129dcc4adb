/* dialect.h: the five ways of asking an engine for a sample. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_DIALECT_H
#define RY_MANAGER_INFERENCE_DIALECTS_DIALECT_H

#include <stdbool.h>

enum ry_dialect {
    RY_VLLM,
    RY_SGLANG,
    RY_LLAMA_CPP,
    RY_CHAT,        /* OpenAI's /chat/completions. */
    RY_COMPLETIONS, /* OpenAI's /completions. */
    RY_DIALECT_COUNT,
};

/* Such an engine takes and gives token ids, so a sample can be continued. */
static inline bool ry_is_token_exact(enum ry_dialect dialect)
{
    return dialect < RY_CHAT;
}

/* Such an engine answers with its own model, whichever is asked for. */
static inline bool ry_takes_any_name(enum ry_dialect dialect)
{
    return dialect == RY_SGLANG || dialect == RY_LLAMA_CPP;
}

static inline const char *ry_dialect_name(enum ry_dialect dialect)
{
    static const char *const names[RY_DIALECT_COUNT] = {"vllm", "sglang", "llama.cpp", "chat",
                                                        "completions"};

    return names[dialect];
}

#endif
