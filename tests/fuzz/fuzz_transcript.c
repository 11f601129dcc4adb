/* What a session's code prints, cut and made into text for a model. */
#include "reward-verifier/sandbox/sessions/transcript.h"
#include "tests/fuzz/fuzz.h"

static struct ry_buffer transcribe(struct ry_str bytes, size_t piece, size_t most,
                                   struct ry_str note)
{
    struct ry_transcript transcript = {.most = most};
    struct ry_buffer text = {0};

    for (size_t at = 0; at < bytes.size; at += piece)
        ry_transcript_add(&transcript, ry_str_slice(bytes, at, at + piece));
    ry_transcript_finish(&transcript, note, &text);
    ry_transcript_free(&transcript);
    return text;
}

static bool is_clean(struct ry_str text)
{
    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code;

        size = ry_utf8_decode(text, at, &code);
        if (!code || (size == 1 && code == RY_REPLACEMENT_CHARACTER))
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    size_t most = data[0];
    struct ry_str note = data[2] & 1 ? RY_STR("It timed out.") : RY_STR("");
    struct ry_str bytes = {(const char *)data + 3, size - 3};
    struct ry_buffer whole = transcribe(bytes, size, most, note);
    struct ry_buffer pieces = transcribe(bytes, (size_t)data[1] + 1, most, note);
    struct ry_str text = ry_buffer_text(&whole);

    require(text.size <= most, "it keeps to the limit");
    require(is_clean(text), "it is UTF-8 without NUL");
    require(ry_str_equal(text, ry_buffer_text(&pieces)), "how the bytes come does not matter");
    require(!note.size || note.size > most || ry_str_ends_with(text, note.data), "it has the note");
    require(note.size || bytes.size > most || !is_clean(bytes) || ry_str_equal(text, bytes),
            "text that fits is unchanged");
    ry_buffer_free(&whole);
    ry_buffer_free(&pieces);
    return 0;
}
