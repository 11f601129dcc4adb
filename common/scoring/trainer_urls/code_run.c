#include "common/scoring/trainer_urls/code_run.h"

#include "common/base/base64.h"
#include "common/base/values.h"
#include "common/json/json_scan.h"

enum { USUAL_SECONDS = 10, MOST_SECONDS = 86400, LONGEST_PATH = 255, LONGEST_QUOTE = 64 };

struct reader {
    struct ry_arena *arena;
    struct ry_code_run *run;
    struct ry_error *error;
};

static bool read_text(struct reader *reader, struct ry_json_value value, const char *what,
                      struct ry_str *text)
{
    *text = RY_STR("");
    if (value.type != RY_JSON_STRING)
        return ry_fail(reader->error, "%s must be a string", what);
    return ry_json_decode(ry_scanner(), value, reader->arena, text) ||
           ry_fail(reader->error, "%s has an invalid escape", what);
}

static bool read_number(struct ry_json_value value, double *number)
{
    struct ry_str text = value.type == RY_JSON_STRING ? ry_json_string_body(value) : value.text;

    return text.size <= LONGEST_QUOTE && ry_str_read_number(text, number);
}

static bool read_seconds(struct reader *reader, struct ry_json_value value, const char *what,
                         double least, double *seconds)
{
    return (read_number(value, seconds) && *seconds >= least && *seconds <= MOST_SECONDS) ||
           ry_fail(reader->error, "%s must be a number of seconds from %g to %d", what, least,
                   MOST_SECONDS);
}

static bool read_memory(struct reader *reader, struct ry_json_value value)
{
    double megabytes = 0;

    if (!read_number(value, &megabytes) || (megabytes < 1 && megabytes != -1))
        return ry_fail(reader->error, "memory_limit_MB must be a number from 1, or -1");
    reader->run->memory_bytes = megabytes < 0 ? 0 : megabytes * 1024 * 1024;
    return true;
}

static bool read_language(struct reader *reader, struct ry_json_value value)
{
    struct ry_str name;

    return read_text(reader, value, "language", &name) &&
           (ry_str_is(name, "python") ||
            ry_fail(reader->error, "the language \"%.*s\" is not supported; only python is",
                    RY_STR_ARG(ry_str_clip(name, LONGEST_QUOTE))));
}

static bool read_path(struct reader *reader, struct ry_json_value value, struct ry_str *given,
                      struct ry_str *path)
{
    if (!read_text(reader, value, "a file's path", given))
        return false;
    struct ry_buffer plain = {0};
    bool is_valid = given->size <= LONGEST_PATH && ry_str_at(*given, 0) != '/' &&
                    !memchr(given->data, '\0', given->size);

    for (size_t start = 0, end; is_valid && start < given->size; start = end + 1) {
        end = ry_min(ry_str_find(*given, start, "/"), given->size);
        struct ry_str part = ry_str_slice(*given, start, end);

        is_valid = !ry_str_is(part, "..");
        if (part.size && !ry_str_is(part, "."))
            ry_buffer_format(&plain, "%s%.*s", plain.size ? "/" : "", RY_STR_ARG(part));
    }
    *path = ry_arena_take(reader->arena, &plain);
    return (is_valid && path->size) ||
           ry_fail(reader->error,
                   "the path \"%.*s\" must be relative, without \"..\", and of 1 to %d bytes",
                   RY_STR_ARG(ry_str_clip(*given, LONGEST_QUOTE)), LONGEST_PATH);
}

static bool lies_in(struct ry_str path, struct ry_str folder)
{
    return ry_str_equal(ry_str_slice(path, 0, folder.size), folder) &&
           (path.size == folder.size || path.data[folder.size] == '/');
}

static bool add_file(struct reader *reader, struct ry_json_value key, struct ry_json_value content)
{
    struct ry_code_run *run = reader->run;
    struct ry_run_file file;
    struct ry_buffer bytes = {0};
    struct ry_str given;
    struct ry_str encoded;

    if (run->file_count == RY_MOST_RUN_FILES)
        return ry_fail(reader->error, "there are more than %d files", RY_MOST_RUN_FILES);
    if (!read_path(reader, key, &given, &file.path) ||
        !read_text(reader, content, "a file's content", &encoded))
        return false;
    bool is_base64 = ry_base64_decode(&bytes, encoded);

    file.bytes = ry_arena_take(reader->arena, &bytes);
    if (!is_base64)
        return ry_fail(reader->error, "the content of \"%.*s\" is not base64", RY_STR_ARG(given));
    for (size_t i = 0; i < run->file_count; i++)
        if (lies_in(file.path, run->files[i].path) || lies_in(run->files[i].path, file.path))
            return ry_fail(reader->error, "the files \"%.*s\" and \"%.*s\" cannot both exist",
                           RY_STR_ARG(run->files[i].path), RY_STR_ARG(given));
    if (!(run->files = ry_arena_grow(reader->arena, run->files, run->file_count, sizeof file)))
        return false;
    run->files[run->file_count++] = file;
    return true;
}

static bool read_files(struct reader *reader, struct ry_json_value object)
{
    if (object.type != RY_JSON_OBJECT)
        return ry_fail(reader->error, "files must be an object, from paths to base64");
    RY_JSON_FOR_EACH (member, object.text)
        if (member.value.type != RY_JSON_NULL && !add_file(reader, member.key, member.value))
            return false;
    return true;
}

static bool read_fetched(struct reader *reader, struct ry_json_value list)
{
    if (list.type != RY_JSON_ARRAY)
        return ry_fail(reader->error, "fetch_files must be a list of paths");
    struct ry_code_run *run = reader->run;

    RY_JSON_FOR_EACH (item, list.text) {
        size_t at = run->fetched_count++;

        if (at == RY_MOST_RUN_FILES)
            return ry_fail(reader->error, "there are more than %d fetch_files", RY_MOST_RUN_FILES);
        run->fetched_paths =
            ry_arena_grow(reader->arena, run->fetched_paths, at, sizeof(struct ry_str));
        run->fetched_names =
            ry_arena_grow(reader->arena, run->fetched_names, at, sizeof(struct ry_str));
        if (reader->arena->failed ||
            !read_path(reader, item.value, &run->fetched_names[at], &run->fetched_paths[at]))
            return false;
    }
    return true;
}

static bool read_member(struct reader *reader, struct ry_str key, struct ry_json_value value)
{
    struct ry_code_run *run = reader->run;

    if (ry_str_is(key, "code"))
        return read_text(reader, value, "code", &run->code);
    if (ry_str_is(key, "stdin"))
        return read_text(reader, value, "stdin", &run->input);
    if (ry_str_is(key, "language"))
        return read_language(reader, value);
    if (ry_str_is(key, "compile_timeout"))
        return read_seconds(reader, value, "compile_timeout", 0, &run->compile_seconds);
    if (ry_str_is(key, "run_timeout"))
        return read_seconds(reader, value, "run_timeout", 0.01, &run->run_seconds);
    if (ry_str_is(key, "memory_limit_MB"))
        return read_memory(reader, value);
    if (ry_str_is(key, "files"))
        return read_files(reader, value);
    if (ry_str_is(key, "fetch_files"))
        return read_fetched(reader, value);
    return ry_fail(reader->error, "unknown key \"%.*s\"",
                   RY_STR_ARG(ry_str_clip(key, LONGEST_QUOTE)));
}

static bool read_object(struct reader *reader, struct ry_str body)
{
    struct ry_json_cursor cursor = ry_json_cursor(body);

    if (ry_json_peek(&cursor) != '{')
        return ry_fail(reader->error, "the body must be a JSON object: {\"code\": ..., ...}");
    cursor.depth = 1; /* It will lie in a row. */
    struct ry_json_items members = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &members))
        if (members.value.type != RY_JSON_NULL &&
            !read_member(reader, ry_json_string_body(members.key), members.value))
            return false;
    return ry_json_finish(&cursor, reader->error) &&
           (reader->run->code.data || ry_fail(reader->error, "the body has no \"code\""));
}

bool ry_code_run_read(struct ry_str body, struct ry_arena *arena, struct ry_code_run *run,
                      struct ry_error *error)
{
    *run = (struct ry_code_run){
        .input = RY_STR(""), .compile_seconds = USUAL_SECONDS, .run_seconds = USUAL_SECONDS};
    bool is_read = read_object(&(struct reader){arena, run, error}, body);

    return arena->failed ? ry_fail(error, "out of memory") : is_read;
}
