#include "common/service/gpus.h"

#include "common/rpc/message.h"

/* One NVLink is worth several steps across PCIe. */
enum { NVLINK_STRENGTH = 20 };

static bool is_uuid_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "-/");
}

static bool is_uuid(struct ry_str id)
{
    return (ry_str_has_at(id, 0, "GPU-") || ry_str_has_at(id, 0, "MIG-")) && id.size > 4 &&
           ry_str_skip(id, 0, is_uuid_character) == id.size;
}

bool ry_is_gpu_id(const char *text)
{
    struct ry_str id = ry_str_of(text);
    bool is_index = ry_str_is_digits(id) && (id.size == 1 || *text != '0');

    return id.size <= RY_LONGEST_GPU_ID && (is_index || is_uuid(id));
}

bool ry_gpu_id_matches(const char *id, struct ry_str given)
{
    struct ry_str whole = ry_str_of(id);

    return ry_str_equal(is_uuid(given) ? ry_str_slice(whole, 0, given.size) : whole, given);
}

unsigned ry_link_strength(struct ry_str kind)
{
    static const char *const paths[] = {"SYS", "NODE", "PHB", "PXB", "PIX"};
    unsigned links = 0;

    if (ry_str_equal_nocase(ry_str_slice(kind, 0, 2), RY_STR("NV"))) {
        if (kind.size > 4 || ry_str_skip(kind, 2, ry_is_digit) != kind.size)
            return 0;
        for (size_t i = 2; i < kind.size; i++)
            links = 10 * links + (unsigned)(kind.data[i] - '0');
        return NVLINK_STRENGTH * links;
    }
    for (unsigned i = 0; i < RY_COUNT(paths); i++)
        if (ry_str_equal_nocase(kind, ry_str_of(paths[i])))
            return i + 1;
    return 0;
}

const char *ry_link_between(const Ry__Gpu *from, const Ry__Gpu *to)
{
    for (size_t i = 0; i < from->n_links; i++)
        if (strcmp(from->links[i]->to, to->id) == 0)
            return from->links[i]->kind;
    return "";
}

Ry__Gpu *ry_node_add_gpu(Ry__Node *node, const char *id, const char *name, uint64_t memory_bytes,
                         struct ry_arena *arena)
{
    Ry__Gpu *gpu = ry_message_add(&ry__gpu__descriptor, &node->gpus, &node->n_gpus, arena);

    if (!gpu)
        return NULL;
    gpu->id = ry_message_text(id);
    gpu->name = ry_message_text(name);
    gpu->memory_bytes = memory_bytes;
    return gpu;
}

void ry_gpu_add_link(Ry__Gpu *from, const Ry__Gpu *to, const char *kind, struct ry_arena *arena)
{
    Ry__Link *link = ry_message_add(&ry__link__descriptor, &from->links, &from->n_links, arena);

    if (!link)
        return;
    link->to = to->id;
    link->kind = ry_message_text(kind);
}
