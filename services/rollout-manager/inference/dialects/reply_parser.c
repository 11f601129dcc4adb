#include "rollout-manager/inference/dialects/reply_parser.h"

#include "common/json/json_write.h"
#include "rollout-manager/inference/dialects/number_runs.h"

static bool is_token_id(struct ry_json_value value)
{
    return value.type == RY_JSON_NUMBER && value.text.size <= RY_LONGEST_TOKEN_ID &&
           ry_str_is_digits(value.text);
}

size_t ry_json_count(struct ry_json_value value)
{
    size_t number = 0;

    for (size_t i = 0; is_token_id(value) && i < value.text.size; i++)
        number = 10 * number + (size_t)(value.text.data[i] - '0');
    return number;
}

static void append_string_body(struct ry_buffer *out, struct ry_json_value string)
{
    size_t start = out->size;

    ry_json_write_value(out, string.text);
    if (out->failed)
        return;
    out->size -= 2;
    memmove(out->data + start, out->data + start + 1, out->size - start);
}

#define READER(name)                                                                               \
    static void name(struct ry_reply_piece *piece,                                                 \
                     __attribute__((unused)) struct ry_json_value key, struct ry_json_value value)

/* A chat message's content is null when the thinking used up the tokens, and may be in parts. */
READER(read_text)
{
    if (value.type == RY_JSON_OBJECT)
        value = ry_json_member(value, "text");
    if (value.type == RY_JSON_STRING)
        append_string_body(&piece->generation.text, value);
    else if (value.type != RY_JSON_NULL)
        piece->problem = "its text is not a string";
    piece->has_text = true;
}

READER(read_reasoning)
{
    if (value.type == RY_JSON_STRING && !piece->generation.reasoning.size)
        append_string_body(&piece->generation.reasoning, value);
}

READER(read_tool_call)
{
    struct ry_buffer *calls = &piece->generation.tool_calls;

    if (value.type != RY_JSON_OBJECT) {
        piece->problem = "a tool call is not an object";
        return;
    }
    if (calls->size)
        ry_buffer_append_char(calls, ',');
    ry_json_write_value(calls, value.text);
    piece->has_text = true; /* Some servers then leave the content out. */
}

READER(read_id)
{
    if (is_token_id(value))
        ry_number_list_add(&piece->generation.token_ids, value.text);
    else if (value.type != RY_JSON_NULL)
        piece->problem = "a token id is not a whole number";
}

READER(read_logprob_id)
{
    if (is_token_id(value))
        ry_number_list_add(&piece->logprob_ids, value.text);
    else
        piece->problem = "a token id is not a whole number";
}

READER(read_logprob)
{
    if (value.type == RY_JSON_NUMBER || value.type == RY_JSON_NULL)
        ry_number_list_add(&piece->generation.logprobs,
                           value.type == RY_JSON_NULL ? RY_STR("null") : value.text);
    else
        piece->problem = "a logprob is not a number";
}

/* SGLang's [logprob, id, text]. */
READER(read_triple)
{
    struct ry_json_cursor cursor = ry_json_cursor(value.text);
    struct ry_json_items items = ry_json_enter(&cursor);

    if (value.type != RY_JSON_ARRAY || !ry_json_next(&cursor, &items)) {
        piece->problem = "a logprob entry is not [logprob, id, text]";
        return;
    }
    read_logprob(piece, key, items.value);
    read_logprob_id(piece, key, ry_json_next(&cursor, &items) ? items.value : value);
}

READER(read_count)
{
    piece->has_count = is_token_id(value);
    piece->generation.counted_tokens = ry_json_count(value);
}

static bool is_word_character(char c)
{
    return ry_is_alnum(c) || c == '_' || c == '-';
}

READER(read_finish)
{
    char *finish = piece->generation.finish_reason;
    struct ry_str word = ry_json_string_body(value);

    if (value.type == RY_JSON_NULL)
        return;
    if (value.type != RY_JSON_STRING || word.size >= sizeof piece->generation.finish_reason ||
        ry_str_skip(word, 0, is_word_character) < word.size) {
        piece->problem = "its finish reason is not a word";
        return;
    }
    if (ry_str_is(word, "eos") || ry_str_is(word, "word"))
        word = RY_STR("stop");
    else if (ry_str_is(word, "limit"))
        word = RY_STR("length");
    else if (ry_str_is(word, "none"))
        word = RY_STR("");
    memcpy(finish, word.data, word.size);
    finish[word.size] = '\0';
}

READER(read_message)
{
    if (value.type == RY_JSON_STRING)
        piece->message = value;
}

READER(read_status)
{
    piece->failure_status = (double)ry_json_count(value);
}

READER(read_error)
{
    if (value.type == RY_JSON_NULL)
        return;
    piece->has_failed = true;
    read_message(piece, key,
                 value.type == RY_JSON_OBJECT ? ry_json_member(value, "message") : value);
    read_status(piece, key, ry_json_member(value, "code"));
}

READER(keep_unknown)
{
    struct ry_buffer *fields = &piece->generation.engine_fields;

    if (!piece->keeps_unknown_fields || value.type == RY_JSON_NULL)
        return;
    if (fields->size)
        ry_buffer_append_char(fields, ',');
    ry_json_write_value(fields, key.text);
    ry_buffer_append_char(fields, ':');
    ry_json_write_value(fields, value.text);
}

READER(read_version)
{
    if (value.type == RY_JSON_STRING)
        piece->version = value;
    keep_unknown(piece, key, value);
}

READER(read_spans)
{
    if (value.type == RY_JSON_ARRAY)
        piece->spans = value;
    keep_unknown(piece, key, value);
}

static void (*const readers[])(struct ry_reply_piece *, struct ry_json_value key,
                               struct ry_json_value value) = {
    [RY_REPLY_TEXT] = read_text,
    [RY_REPLY_REASONING] = read_reasoning,
    [RY_REPLY_TOOL_CALL] = read_tool_call,
    [RY_REPLY_ID] = read_id,
    [RY_REPLY_LOGPROB_ID] = read_logprob_id,
    [RY_REPLY_LOGPROB] = read_logprob,
    [RY_REPLY_TRIPLE] = read_triple,
    [RY_REPLY_COUNT] = read_count,
    [RY_REPLY_FINISH] = read_finish,
    [RY_REPLY_MESSAGE] = read_message,
    [RY_REPLY_STATUS] = read_status,
    [RY_REPLY_ERROR] = read_error,
    [RY_REPLY_VERSION] = read_version,
    [RY_REPLY_SPANS] = read_spans,
    [RY_REPLY_OTHER] = keep_unknown,
};

static char next_character(struct ry_json_cursor *cursor)
{
    cursor->at = ry_str_skip(cursor->text, cursor->at, ry_is_space);
    return ry_str_at(cursor->text, cursor->at);
}

static void read_object(struct ry_reply_piece *piece, struct ry_json_cursor *cursor,
                        const struct ry_reply_member *table);

static void read_element(struct ry_reply_piece *piece, struct ry_json_cursor *cursor,
                         const struct ry_reply_member *member, struct ry_json_value key)
{
    struct ry_json_value value;

    if (member->inside && next_character(cursor) == '{')
        read_object(piece, cursor, member->inside);
    else if (ry_json_read_value(cursor, &value) && member->field)
        readers[member->field](piece, key, value);
}

/* Returns the size of a list that it has dealt with, or 0. One that nobody wants is not checked. */
static size_t take_list(struct ry_reply_piece *piece, struct ry_str list,
                        const struct ry_reply_member *member)
{
    if (member->field == RY_REPLY_ID)
        return ry_take_token_ids(list, &piece->generation.token_ids);
    if (member->field == RY_REPLY_LOGPROB)
        return ry_take_logprobs(list, &piece->generation.logprobs);
    if (member->field == RY_REPLY_TRIPLE)
        return ry_take_triples(list, &piece->generation.logprobs, &piece->logprob_ids);
    return member->field || member->inside ? 0 : ry_scanner()->list_end(list) + 1;
}

static void read_object(struct ry_reply_piece *piece, struct ry_json_cursor *cursor,
                        const struct ry_reply_member *table)
{
    struct ry_json_items members = ry_json_enter(cursor);

    while (!cursor->problem && ry_json_advance(cursor, &members)) {
        const struct ry_reply_member *member = table;
        char first = next_character(cursor);

        while (member->key && !ry_str_is(ry_json_string_body(members.key), member->key))
            member++;
        size_t taken =
            first == '[' ? take_list(piece, ry_str_from(cursor->text, cursor->at), member) : 0;

        if (taken) {
            cursor->at += taken;
        } else if (member->key && first == '[' && member->field != RY_REPLY_SPANS) {
            struct ry_json_items elements = ry_json_enter(cursor);

            while (!cursor->problem && ry_json_advance(cursor, &elements))
                read_element(piece, cursor, member, members.key);
        } else if (first == 'n' && member->field != RY_REPLY_TEXT) {
            ry_json_read_value(cursor, &members.value); /* A null list is not a list of one null. */
        } else {
            read_element(piece, cursor, member, members.key);
        }
    }
}

bool ry_reply_piece_read(struct ry_reply_piece *piece, const struct ry_reply_member *table,
                         struct ry_str json, bool keeps_unknown_fields)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);

    if (ry_generation_lacks_memory(&piece->generation) || piece->logprob_ids.json.failed)
        ry_reply_piece_free(piece);
    ry_generation_rewind(&piece->generation, (struct ry_generation_mark){0});
    piece->logprob_ids.count = piece->logprob_ids.json.size = 0;
    *piece = (struct ry_reply_piece){piece->generation, piece->logprob_ids,
                                     .keeps_unknown_fields = keeps_unknown_fields};
    if (next_character(&cursor) == '{')
        read_object(piece, &cursor, table);
    next_character(&cursor);
    if (cursor.problem || cursor.at < json.size || ry_str_trim(json).size == 0)
        piece->problem = "it is not a whole JSON object";
    if (ry_generation_lacks_memory(&piece->generation) || piece->logprob_ids.json.failed)
        piece->problem = "there is no memory for it";
    return !piece->problem;
}

void ry_reply_piece_free(struct ry_reply_piece *piece)
{
    ry_generation_free(&piece->generation);
    ry_buffer_free(&piece->logprob_ids.json);
    *piece = (struct ry_reply_piece){0};
}

bool ry_read_token_ids(struct ry_json_value array, struct ry_number_list *ids)
{
    if (array.type != RY_JSON_ARRAY)
        return false;
    if (ry_take_token_ids(array.text, ids))
        return !ids->json.failed;
    struct ry_json_cursor cursor = ry_json_cursor(array.text);
    struct ry_json_items items = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &items)) {
        if (!is_token_id(items.value))
            return false;
        ry_number_list_add(ids, items.value.text);
    }
    return !ids->json.failed;
}
