#include "reward-verifier/sandbox/sessions/transcript.h"

#include <inttypes.h>

#define GAP "\n[... %" PRIu64 " bytes left out ...]\n"

enum { LONGEST_GAP = sizeof GAP + 20, MOST_CONTINUATION_BYTES = 3 };

static struct ry_str last_bytes(struct ry_str text, size_t count)
{
    return ry_str_from(text, text.size - ry_min(count, text.size));
}

void ry_transcript_add(struct ry_transcript *transcript, struct ry_str bytes)
{
    struct ry_buffer *tail = &transcript->tail;
    size_t most = transcript->most;

    transcript->total += bytes.size;
    ry_buffer_append(&transcript->head, ry_str_slice(bytes, 0, most - transcript->head.size));
    ry_buffer_append(tail, last_bytes(bytes, most));
    if (tail->size / 2 > most) {
        memmove(tail->data, tail->data + tail->size - most, most);
        tail->size = most;
    }
}

static void append_as_utf8(struct ry_buffer *text, struct ry_str bytes)
{
    size_t start = 0;

    for (size_t at = 0, size; at < bytes.size; at += size) {
        uint32_t code;

        size = ry_utf8_decode(bytes, at, &code);
        if (size > 1 || (code && code != RY_REPLACEMENT_CHARACTER))
            continue;
        ry_buffer_append(text, ry_str_slice(bytes, start, at));
        ry_buffer_append_char(text, '?');
        start = at + 1;
    }
    ry_buffer_append(text, ry_str_from(bytes, start));
}

static void append_ends(const struct ry_transcript *transcript, size_t room, struct ry_buffer *text)
{
    struct ry_str head = ry_str_clip(ry_buffer_text(&transcript->head), room / 2);
    struct ry_str tail = last_bytes(ry_buffer_text(&transcript->tail), room - head.size);

    for (size_t i = 0; i < MOST_CONTINUATION_BYTES && (ry_str_at(tail, 0) & 0xC0) == 0x80; i++)
        tail = ry_str_from(tail, 1);
    append_as_utf8(text, head);
    ry_buffer_format(text, GAP, transcript->total - head.size - tail.size);
    append_as_utf8(text, tail);
}

void ry_transcript_finish(const struct ry_transcript *transcript, struct ry_str note,
                          struct ry_buffer *text)
{
    struct ry_str head = ry_buffer_text(&transcript->head);
    size_t room = transcript->most - ry_min(transcript->most, note.size ? note.size + 1 : 0);
    size_t start = text->size;

    if (transcript->total <= room)
        append_as_utf8(text, head);
    else if (room >= LONGEST_GAP)
        append_ends(transcript, room - LONGEST_GAP, text);
    else
        append_as_utf8(text, ry_str_clip(head, room));
    if (note.size && text->size > start && text->data[text->size - 1] != '\n')
        ry_buffer_append_char(text, '\n');
    ry_buffer_append(text, ry_str_slice(note, 0, transcript->most));
    text->failed |= transcript->head.failed || transcript->tail.failed;
}

void ry_transcript_free(struct ry_transcript *transcript)
{
    ry_buffer_free(&transcript->head);
    ry_buffer_free(&transcript->tail);
}
