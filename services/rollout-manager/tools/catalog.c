#include "rollout-manager/tools/catalog.h"

#include "common/config/setting_table.h"
#include "common/json/json_write.h"
#include "rollout-manager/chat/request.h"
#include "rollout-manager/tools/mcp_reply.h"

#include <stdlib.h>

/* As an MCP server would list it. */
static const char PYTHON_LIST[] =
    "[{\"name\": \"" RY_PYTHON_TOOL "\", \"description\": \"Runs Python code and returns its "
    "output. Variables, imports and files are kept from one call to the next.\", \"inputSchema\": "
    "{\"type\": \"object\", \"properties\": {\"code\": {\"type\": \"string\", \"description\": "
    "\"The code to run.\"}}, \"required\": [\"code\"]}}]";

struct listing {
    struct ry_catalog *catalog;
    size_t source;
    struct ry_mcp_session *session;
    struct ry_str list;
};

struct ry_catalog {
    const struct ry_tool_settings *settings;
    size_t references;
    enum ry_catalog_state state;
    struct ry_error problem;
    struct ry_link waiters;

    struct ry_arena arena;
    struct ry_buffer definitions;
    struct ry_tool *tools;
    size_t tool_count;

    size_t awaited;
    size_t listing_count;
    struct listing listings[];
};

static bool refuse_name(const json_t *name, const struct ry_named_values *urls,
                        struct ry_error *error)
{
    struct ry_buffer known = {0};

    for (size_t i = 0; i < urls->count; i++)
        ry_buffer_format(&known, ", %.*s", RY_STR_ARG(urls->items[i].name));
    ry_fail(error,
            "`tools` names %s, but there %s " RY_PYTHON_TOOL "%.*s; an MCP server gets its name "
            "from --tool-server NAME=URL",
            ry_show_setting(name).text, urls->count ? "are only" : "is only",
            RY_STR_ARG(ry_str_clip(ry_buffer_text(&known), 256)));
    ry_buffer_free(&known);
    return false;
}

bool ry_tool_sources_read(const json_t *names, const struct ry_tool_settings *settings,
                          struct ry_tool_sources *sources, struct ry_error *error)
{
    for (sources->count = 0; sources->count < json_array_size(names); sources->count++) {
        const json_t *name = json_array_get(names, sources->count);
        struct ry_str text = {json_string_value(name), json_string_length(name)};
        size_t source = ry_str_is(text, RY_PYTHON_TOOL)
                            ? RY_PYTHON_SOURCE
                            : ry_named_values_find(&settings->urls, text);

        if (source == RY_NOT_FOUND)
            return refuse_name(name, &settings->urls, error);
        for (size_t i = 0; i < sources->count; i++)
            if (sources->of[i] == source)
                return ry_fail(error, "`tools` names %s twice", ry_show_setting(name).text);
        sources->of[sources->count] = source;
    }
    return true;
}

static struct ry_str source_name(const struct ry_catalog *catalog, size_t source)
{
    return source == RY_PYTHON_SOURCE ? RY_STR(RY_PYTHON_TOOL)
                                      : catalog->settings->urls.items[source].name;
}

static const struct ry_tool *find(const struct ry_catalog *catalog, struct ry_str name)
{
    for (size_t i = 0; i < catalog->tool_count; i++)
        if (ry_str_equal(catalog->tools[i].name, name))
            return &catalog->tools[i];
    return NULL;
}

static void write_definition(struct ry_buffer *out, const struct ry_tool *tool,
                             struct ry_json_value description)
{
    ry_json_item(out);
    ry_buffer_append(out, RY_STR("{\"type\": \"function\", \"function\": {"));
    ry_json_put_string(out, "name", tool->name);
    /* Some templates cannot do without one. */
    ry_json_put_raw(out, "description",
                    description.type == RY_JSON_STRING ? description.text : RY_STR("\"\""));
    ry_json_put_raw(out, "parameters", tool->schema);
    ry_buffer_append(out, RY_STR("}}"));
}

static bool add_tool(struct ry_catalog *catalog, size_t position, struct ry_json_value listed)
{
    struct ry_json_value name = ry_json_member(listed, "name");
    struct ry_json_value schema = ry_json_member(listed, "inputSchema");
    struct ry_tool tool = {
        .schema = schema.text, .position = position, .source = catalog->listings[position].source};
    struct ry_str server = source_name(catalog, tool.source);

    if (name.type != RY_JSON_STRING || schema.type != RY_JSON_OBJECT ||
        !ry_json_decode(ry_scanner(), name, &catalog->arena, &tool.name))
        return ry_fail(&catalog->problem,
                       "the tool server %.*s lists a tool without a name or an inputSchema",
                       RY_STR_ARG(server));
    if (!ry_is_tool_name(tool.name))
        return ry_fail(&catalog->problem,
                       "the tool server %.*s lists \"%.*s\", but a tool's name must be 1 to %d "
                       "letters, digits or any of _.:/-",
                       RY_STR_ARG(server),
                       RY_STR_ARG(ry_str_clip(ry_json_string_body(name), RY_LONGEST_SHOWN)),
                       RY_LONGEST_TOOL_NAME);
    const struct ry_tool *other = find(catalog, tool.name);

    if (other)
        return ry_fail(&catalog->problem,
                       "in `tools`, %.*s and %.*s both have a tool called \"%.*s\"",
                       RY_STR_ARG(source_name(catalog, other->source)), RY_STR_ARG(server),
                       RY_STR_ARG(ry_str_clip(ry_json_string_body(name), RY_LONGEST_SHOWN)));
    if (catalog->tool_count == RY_MOST_CHAT_TOOLS)
        return ry_fail(&catalog->problem, "`tools` stands for more than %d tools",
                       RY_MOST_CHAT_TOOLS);
    struct ry_tool *tools =
        ry_arena_grow(&catalog->arena, catalog->tools, catalog->tool_count, sizeof *tools);

    if (!tools)
        return ry_fail(&catalog->problem, "out of memory");
    catalog->tools = tools;
    tools[catalog->tool_count++] = tool;
    write_definition(&catalog->definitions, &tool, ry_json_member(listed, "description"));
    return true;
}

static bool add_tools(struct ry_catalog *catalog)
{
    ry_buffer_append_char(&catalog->definitions, '[');
    for (size_t i = 0; i < catalog->listing_count && !catalog->arena.failed; i++) {
        size_t before = catalog->tool_count;

        RY_JSON_FOR_EACH (listed, catalog->listings[i].list)
            if (!add_tool(catalog, i, listed.value))
                return false;
        if (catalog->tool_count == before)
            return ry_fail(&catalog->problem, "the tool server %.*s has no tools",
                           RY_STR_ARG(source_name(catalog, catalog->listings[i].source)));
    }
    ry_buffer_append_char(&catalog->definitions, ']');
    return (!catalog->arena.failed && !catalog->definitions.failed) ||
           ry_fail(&catalog->problem, "out of memory");
}

static void take_list(void *opaque, bool is_outage, struct ry_str text)
{
    struct listing *listing = opaque;
    struct ry_catalog *catalog = listing->catalog;

    if (catalog->state != RY_CATALOG_LISTING)
        return;
    if (is_outage) {
        catalog->state = RY_CATALOG_UNAVAILABLE;
        ry_fail(&catalog->problem, "%.*s", RY_STR_ARG(text));
    } else {
        listing->list = ry_arena_copy(&catalog->arena, text);
        if (--catalog->awaited)
            return;
        catalog->state = add_tools(catalog) ? RY_CATALOG_READY : RY_CATALOG_INVALID;
    }
    ry_wake_all(&catalog->waiters);
}

struct ry_catalog *ry_catalog_new(struct ry_mcp_client *client,
                                  const struct ry_tool_settings *settings,
                                  const struct ry_tool_sources *sources, double timeout,
                                  double patience)
{
    struct ry_catalog *catalog =
        calloc(1, sizeof *catalog + sources->count * sizeof(struct listing));

    if (!catalog)
        return NULL;
    catalog->settings = settings;
    catalog->references = 1;
    catalog->awaited = catalog->listing_count = sources->count;
    ry_link_init(&catalog->waiters);
    for (size_t i = 0; i < sources->count; i++) {
        struct listing *listing = &catalog->listings[i];

        *listing = (struct listing){catalog, .source = sources->of[i]};
        if (listing->source == RY_PYTHON_SOURCE)
            take_list(listing, false, ry_str_of(PYTHON_LIST));
        else if ((listing->session =
                      ry_mcp_session_new(client, listing->source, take_list, listing)))
            ry_mcp_list(listing->session, timeout, patience);
        else
            take_list(listing, true, RY_STR("out of memory"));
    }
    return catalog;
}

struct ry_catalog *ry_catalog_retain(struct ry_catalog *catalog)
{
    catalog->references++;
    return catalog;
}

static void close_sessions(struct ry_catalog *catalog)
{
    for (size_t i = 0; i < catalog->listing_count; i++) {
        ry_mcp_session_close(catalog->listings[i].session);
        catalog->listings[i].session = NULL;
    }
}

void ry_catalog_release(struct ry_catalog *catalog)
{
    if (!catalog || --catalog->references)
        return;
    close_sessions(catalog);
    ry_buffer_free(&catalog->definitions);
    ry_arena_free(&catalog->arena);
    free(catalog);
}

enum ry_catalog_state ry_catalog_poll(struct ry_catalog *catalog, struct ry_waiter *waiter,
                                      struct ry_error *problem)
{
    if (catalog->state != RY_CATALOG_LISTING) {
        close_sessions(catalog);
        *problem = catalog->problem;
    } else if (waiter) {
        ry_list_append(&catalog->waiters, &waiter->link);
    }
    return catalog->state;
}

struct ry_str ry_catalog_definitions(const struct ry_catalog *catalog)
{
    return ry_buffer_text(&catalog->definitions);
}

static const struct ry_tool *find_offered(const struct ry_catalog *catalog,
                                          struct ry_json_value tool, struct ry_buffer *name)
{
    name->size = 0;
    ry_mcp_text_write(name, ry_json_member(tool, "function"), "name");
    return find(catalog, ry_buffer_text(name));
}

const struct ry_tool *ry_catalog_find(const struct ry_catalog *catalog, struct ry_str offered,
                                      struct ry_str name)
{
    const struct ry_tool *tool = find(catalog, name);
    struct ry_buffer scratch = {0};
    bool is_offered = false;

    if (!tool || !offered.size)
        return tool;
    RY_JSON_FOR_EACH (item, offered)
        is_offered = is_offered || find_offered(catalog, item.value, &scratch) == tool;
    ry_buffer_free(&scratch);
    return is_offered ? tool : NULL;
}

bool ry_catalog_check_row(const struct ry_catalog *catalog, struct ry_str offered,
                          struct ry_error *error)
{
    struct ry_buffer name = {0};
    bool is_good = true;

    if (!offered.size)
        return true;
    RY_JSON_FOR_EACH (item, offered)
        if (is_good && !find_offered(catalog, item.value, &name))
            is_good = ry_fail(
                error,
                !name.size ? "a row's tool must be like {\"type\": \"function\", \"function\": "
                             "{\"name\": ...}}%.*s"
                           : "the row offers the tool \"%.*s\", but nothing in the job's `tools` "
                             "can run it",
                RY_STR_ARG(ry_str_clip(ry_buffer_text(&name), RY_LONGEST_SHOWN)));
    ry_buffer_free(&name);
    return is_good;
}

void ry_catalog_write_names(struct ry_buffer *out, const struct ry_catalog *catalog,
                            struct ry_str offered)
{
    struct ry_buffer name = {0};
    const char *separator = "";

    RY_JSON_FOR_EACH (item, offered.size ? offered : ry_catalog_definitions(catalog)) {
        find_offered(catalog, item.value, &name);
        ry_buffer_format(out, "%s%.*s", separator, RY_STR_ARG(ry_buffer_text(&name)));
        separator = ", ";
    }
    ry_buffer_free(&name);
}
