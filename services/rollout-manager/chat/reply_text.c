#include "rollout-manager/chat/reply_text.h"

#include "common/base/encoding.h"
#include "common/scoring/chat_marks.h"
#include "rollout-manager/chat/harmony.h"
#include "rollout-manager/chat/thinking.h"

/* A malformed call, or thinking that is never closed, may be read to the end of the text. After
 * this many the rest is plain text, so that the time stays linear. */
enum { MOST_FALSE_STARTS = 32 };

enum { ID_SIZE = 9 };

const struct ry_call_format *ry_call_format_named(const char *name)
{
    for (size_t i = 0; i < ry_call_format_count; i++)
        if (strcmp(ry_call_formats[i].name, name) == 0)
            return &ry_call_formats[i];
    return NULL;
}

static bool has_call(const struct ry_call_format *format, struct ry_call_reader *reader,
                     const char *name)
{
    size_t at = 0;

    for (unsigned tries = 0; tries < MOST_FALSE_STARTS; tries++) {
        at = ry_str_find(reader->text, at, format->opener);
        if (at == RY_NOT_FOUND)
            break;
        reader->at = at += strlen(format->opener);
        reader->call_count = 0;
        if (format->read(reader) && ry_str_is(reader->calls[0].name, name))
            return true;
    }
    return false;
}

const struct ry_call_format *ry_call_format_of(struct ry_str rendering, const char *name)
{
    struct ry_arena arena = {0};
    struct ry_call_reader reader = {.text = rendering, .arena = &arena};
    const struct ry_call_format *found = NULL;

    for (size_t i = 0; !found && i < ry_call_format_count; i++)
        if (has_call(&ry_call_formats[i], &reader, name))
            found = &ry_call_formats[i];
    ry_arena_free(&arena);
    return found;
}

/* As the answer will have it, so that the agent's echo is the same text. */
static struct ry_str as_utf8(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer mended = {0};

    if (ry_is_utf8(text))
        return text;
    for (size_t at = 0; at < text.size;) {
        char encoded[4];
        uint32_t code;

        at += ry_utf8_decode(text, at, &code);
        ry_buffer_append(&mended, (struct ry_str){encoded, ry_utf8_encode(code, encoded)});
    }
    return ry_arena_take(arena, &mended);
}

/* Reads from `at`, and takes back the calls of an attempt that fails. */
static bool try_calls(const struct ry_call_format *format, struct ry_call_reader *reader, size_t at)
{
    size_t count = reader->call_count;

    reader->at = at;
    if (format->read(reader) && (format->place != RY_CALLS_ALONE ||
                                 !ry_str_trim(ry_str_from(reader->text, reader->at)).size))
        return true;
    reader->call_count = count;
    return false;
}

/* Reads the calls from `at` on, and returns all of the text that is not theirs. */
static struct ry_str take_calls(const struct ry_call_format *format, struct ry_call_reader *reader,
                                size_t at)
{
    struct ry_str text = reader->text;
    struct ry_buffer rest = {0};
    size_t copied = 0;

    if (format->place == RY_CALLS_ALONE)
        return try_calls(format, reader, at) ? ry_str_trim(ry_str_slice(text, 0, at)) : text;
    for (unsigned false_starts = 0; at < text.size && false_starts < MOST_FALSE_STARTS;) {
        size_t next = at + 1;

        if (ry_str_has_at(text, at, format->opener)) {
            if (try_calls(format, reader, at + strlen(format->opener))) {
                ry_buffer_append(&rest, ry_str_slice(text, copied, at));
                next = copied = reader->at;
            } else {
                false_starts++;
            }
        } else if (ry_thinking_family_at(text, at)) {
            struct ry_thinking thinking = ry_leading_thinking(ry_str_from(text, at), 0);

            next = thinking.is_closed ? text.size - thinking.after.size : next;
            false_starts += !thinking.is_closed;
        }
        at = next;
    }
    if (!reader->call_count)
        return text;
    ry_buffer_append(&rest, ry_str_from(text, copied));
    return ry_str_trim(ry_arena_take(reader->arena, &rest));
}

static bool read_marked_text(struct ry_call_reader *reader, const struct ry_reply_reading *reading,
                             const struct ry_call_format *format, struct ry_chat_message *message)
{
    struct ry_thinking thinking =
        ry_leading_thinking(reader->text, ry_thinking_opened_by(reading->prompt_ending));
    bool is_split = thinking.is_found && reading->splits_thinking;

    if (is_split) {
        message->reasoning = ry_str_trim(thinking.inside);
        reader->text = thinking.after = ry_str_trim(thinking.after);
    }
    message->text = format && format->place != RY_CALLS_IN_HARMONY
                        ? take_calls(format, reader, reader->text.size - thinking.after.size)
                        : reader->text;
    return is_split;
}

/* Mistral's templates take only nine letters or digits. */
static struct ry_str make_id(uint64_t seed, size_t index, struct ry_arena *arena)
{
    static const char DIGITS[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    uint64_t number = ry_hash_mix(ry_hash_mix(RY_HASH_SEED, seed), index);
    char id[ID_SIZE];

    for (size_t i = 0; i < ID_SIZE; i++, number /= sizeof DIGITS - 1)
        id[i] = DIGITS[number % (sizeof DIGITS - 1)];
    return ry_arena_copy(arena, (struct ry_str){id, ID_SIZE});
}

bool ry_reply_text_read(struct ry_str text, const struct ry_reply_reading *reading,
                        const struct ry_chat_request *request, struct ry_arena *arena,
                        struct ry_chat_message *message)
{
    struct ry_call_reader reader = {.text = text.size ? as_utf8(text, arena) : RY_STR(""),
                                    .tools = request->tools,
                                    .arena = arena};
    const struct ry_call_format *format =
        request->tools.size && !request->forbids_calls && !reading->is_cut ? reading->format : NULL;

    *message = RY_EMPTY_CHAT_MESSAGE(RY_ROLE_ASSISTANT);
    bool is_split =
        ry_is_harmony(reader.text)
            ? ry_harmony_read(&reader, format && format->place == RY_CALLS_IN_HARMONY, message)
            : read_marked_text(&reader, reading, format, message);

    for (size_t i = 0; i < reader.call_count; i++)
        reader.calls[i].id = make_id(reading->id_seed, i, arena);
    message->calls = reader.calls;
    message->call_count = reader.call_count;
    return is_split;
}
