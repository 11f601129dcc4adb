#include "rollout-manager/rollouts/store/sequences.h"

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/reply_parser.h"

/* Its texts are the insides of JSON lists. */
struct turn {
    struct turn *base;
    size_t shared;
    struct ry_str inserted;
    size_t inserted_count;
    size_t first_sampled; /* Among the sample's tokens. */
    size_t sampled_count;
    struct ry_str sampled;
    struct ry_str logprobs;
    bool is_continued;
    bool was_trained;

    /* In the sequence that is being written. */
    struct turn *next;
    size_t taken; /* Of its inserted and sampled tokens. */
    bool is_trained;
};

void ry_sequences_add_turn(struct ry_buffer *tree, int64_t base, size_t shared, struct ry_str ids,
                           size_t sampled)
{
    ry_json_item(tree);
    ry_buffer_append_char(tree, '{');
    ry_json_put_integer(tree, "base", base);
    ry_json_put_integer(tree, "shared", (int64_t)shared);
    ry_json_open(tree, "ids", '[');
    ry_buffer_append(tree, ids);
    ry_buffer_append_char(tree, ']');
    ry_json_put_integer(tree, "sampled", (int64_t)sampled);
    ry_buffer_append_char(tree, '}');
}

static size_t length_of(const struct turn *turn)
{
    return turn ? turn->shared + turn->inserted_count + turn->sampled_count : 0;
}

static struct ry_str take_items(struct ry_str *list, size_t count)
{
    size_t end = 0;

    while (count && end < list->size && (list->data[end] != ',' || --count))
        end++;
    struct ry_str items = ry_str_slice(*list, 0, end);

    *list = ry_str_from(*list, end + (end > 0));
    return items;
}

/* `rest` has the sample's ids and logprobs that no earlier turn has taken. */
static bool read_turn(struct ry_json_value item, struct turn *turns, size_t index,
                      struct ry_str rest[2])
{
    struct turn *turn = &turns[index];
    size_t base = index;

    if (item.type != RY_JSON_OBJECT)
        return false;
    RY_JSON_FOR_EACH (members, item.text) {
        struct ry_str key = ry_json_string_body(members.key);

        if (ry_str_is(key, "base") && !ry_str_is(members.value.text, "-1"))
            base = ry_json_count(members.value);
        else if (ry_str_is(key, "shared"))
            turn->shared = ry_json_count(members.value);
        else if (ry_str_is(key, "sampled"))
            turn->sampled_count = ry_json_count(members.value);
        else if (ry_str_is(key, "ids") && members.value.type == RY_JSON_ARRAY)
            turn->inserted = ry_json_string_body(members.value);
    }
    turn->base = base < index ? &turns[base] : NULL;
    turn->inserted_count = ry_number_list_count(turn->inserted);
    turn->first_sampled = index ? turn[-1].first_sampled + turn[-1].sampled_count : 0;
    turn->sampled = take_items(&rest[0], turn->sampled_count);
    turn->logprobs = take_items(&rest[1], turn->sampled_count);
    if (turn->base)
        turn->base->is_continued |= turn->shared == length_of(turn->base);
    return turn->shared <= length_of(turn->base) &&
           ry_number_list_count(turn->sampled) == turn->sampled_count;
}

/* Returns the sequence's first turn. */
static struct turn *link_sequence(struct turn *last)
{
    struct turn *next = NULL;
    size_t wanted = length_of(last);
    bool is_whole = true;

    for (struct turn *turn = last; turn; next = turn, turn = turn->base) {
        is_whole &= wanted == length_of(turn) && (!next || next->shared == wanted);
        turn->next = next;
        turn->taken = wanted - ry_min(wanted, turn->shared);
        turn->is_trained = is_whole && !turn->was_trained;
        turn->was_trained |= is_whole;
        wanted = ry_min(wanted, turn->shared);
    }
    return next;
}

static void put_items(struct ry_buffer *out, struct ry_str items)
{
    ry_buffer_append(out, items);
    if (items.size)
        ry_buffer_append_char(out, ',');
}

static void put_repeated(struct ry_buffer *out, struct ry_str item, size_t count)
{
    size_t size = item.size * count;
    char *start = size ? ry_buffer_reserve(out, size) : NULL;

    if (!start)
        return;
    memcpy(start, item.data, item.size);
    for (size_t done = item.size; done < size; done *= 2)
        memcpy(start + done, start, ry_min(done, size - done));
    out->size += size;
}

static void close_list(struct ry_buffer *out)
{
    out->size -= ry_str_ends_with(ry_buffer_text(out), ",");
    ry_buffer_append_char(out, ']');
}

static void put_ids(struct ry_buffer *out, const struct turn *first)
{
    ry_json_open(out, "token_ids", '[');
    for (const struct turn *turn = first; turn; turn = turn->next) {
        struct ry_str inserted = turn->inserted, sampled = turn->sampled;

        if (turn->taken < turn->inserted_count) {
            put_items(out, take_items(&inserted, turn->taken));
        } else {
            put_items(out, inserted);
            put_items(out, take_items(&sampled, turn->taken - turn->inserted_count));
        }
    }
    close_list(out);
}

static void put_mask_and_logprobs(struct ry_buffer *out, const struct turn *first)
{
    ry_json_open(out, "loss_mask", '[');
    for (const struct turn *turn = first; turn; turn = turn->next) {
        put_repeated(out, RY_STR("0,"), turn->is_trained ? turn->inserted_count : turn->taken);
        put_repeated(out, RY_STR("1,"), turn->is_trained ? turn->sampled_count : 0);
    }
    close_list(out);
    ry_json_open(out, "logprobs", '[');
    for (const struct turn *turn = first; turn; turn = turn->next) {
        put_repeated(out, RY_STR("0.0,"), turn->is_trained ? turn->inserted_count : turn->taken);
        if (turn->is_trained && turn->logprobs.size)
            put_items(out, turn->logprobs);
        else if (turn->is_trained)
            put_repeated(out, RY_STR("null,"), turn->sampled_count);
    }
    close_list(out);
}

static void put_versions(struct ry_buffer *out, const struct ry_sample *sample,
                         const struct turn *first, bool are_starts)
{
    size_t count = ry_segment_count(sample), i = 0;

    ry_json_open(out, are_starts ? "version_starts" : "weight_versions", '[');
    for (const struct turn *turn = first; turn && count; turn = turn->next) {
        size_t start = turn->first_sampled, end = start + turn->sampled_count;

        for (size_t at = start; turn->is_trained && at < end;) {
            while (i + 1 < count && ry_segment_at(sample, i + 1)->first_token <= at)
                i++;
            ry_json_item(out);
            ry_buffer_append_number(out, are_starts ? length_of(turn) - (end - at)
                                                    : (uint64_t)ry_segment_at(sample, i)->version);
            at = i + 1 < count ? ry_segment_at(sample, i + 1)->first_token : end;
        }
    }
    ry_buffer_append_char(out, ']');
}

static void put_sequence(struct ry_buffer *out, const struct ry_sample *sample, struct turn *last)
{
    const struct turn *first = link_sequence(last);

    ry_json_item(out);
    ry_buffer_append_char(out, '{');
    put_ids(out, first);
    put_mask_and_logprobs(out, first);
    put_versions(out, sample, first, false);
    put_versions(out, sample, first, true);
    ry_buffer_append_char(out, '}');
}

bool ry_sequences_write(struct ry_buffer *out, const struct ry_sample *sample)
{
    const struct ry_generation *generation = &sample->generation;
    struct ry_str tree = ry_buffer_text(&sample->turn_tree);
    struct ry_str rest[] = {ry_buffer_text(&generation->token_ids.json),
                            ry_buffer_text(&generation->logprobs.json)};
    struct ry_arena arena = {0};
    struct turn *turns = sample->turns <= tree.size && ry_str_at(tree, 0) == '['
                             ? ry_arena_array(&arena, sample->turns + 1, sizeof *turns)
                             : NULL;
    bool is_sound = turns && (!generation->logprobs.count ||
                              generation->logprobs.count == generation->token_ids.count);
    size_t count = 0;

    if (is_sound)
        RY_JSON_FOR_EACH (items, tree)
            is_sound =
                is_sound && count < sample->turns && read_turn(items.value, turns, count++, rest);
    is_sound &= !rest[0].size;
    ry_buffer_append_char(out, '[');
    for (size_t i = 0; is_sound && i < count; i++)
        if (!turns[i].is_continued)
            put_sequence(out, sample, &turns[i]);
    ry_buffer_append_char(out, ']');
    ry_arena_free(&arena);
    return is_sound;
}
