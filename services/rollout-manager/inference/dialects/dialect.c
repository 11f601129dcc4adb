#include "rollout-manager/inference/dialects/dialect.h"

extern const struct ry_dialect ry_vllm_dialect, ry_sglang_dialect, ry_llama_cpp_dialect;

const struct ry_dialect *const ry_dialects[] = {
    &ry_vllm_dialect, &ry_sglang_dialect,      &ry_llama_cpp_dialect,
    &ry_chat_dialect, &ry_completions_dialect, NULL,
};
_Static_assert(RY_COUNT(ry_dialects) <= RY_MOST_DIALECTS + 1, "a client has room for each");

size_t ry_dialect_index(const struct ry_dialect *dialect)
{
    size_t index = 0;

    while (ry_dialects[index] != dialect)
        index++;
    return index;
}
