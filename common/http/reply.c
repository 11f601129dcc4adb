/* Making replies, and handing them to the client. */
#include "common/http/connection.h"
#include "common/json/json_dump.h"
#include "common/json/json_write.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#define JSON "application/json"

bool ry_http_reply(struct ry_http_call *call, unsigned status, const char *content_type)
{
    if (call->reply.failed)
        return ry_http_refuse(call, 500, "out of memory");
    call->status = status;
    call->content_type = content_type;
    return true;
}

bool ry_http_reply_json(struct ry_http_call *call, unsigned status, json_t *value)
{
    ry_json_dump(&call->reply, value, JSON_REAL_PRECISION(15));
    json_decref(value);
    ry_buffer_append_char(&call->reply, '\n');
    return ry_http_reply(call, status, JSON);
}

void ry_http_write_error(struct ry_buffer *out, unsigned status, const char *message)
{
    ry_buffer_append_char(out, '{');
    ry_json_open(out, "error", '{');
    ry_json_put_text(out, "code", ry_code_name_for_http(status));
    ry_json_put_text(out, "message", message);
    ry_buffer_append(out, RY_STR("}}\n"));
}

bool ry_http_refuse(struct ry_http_call *call, unsigned status, const char *format, ...)
{
    const struct ry_http_connection *connection = ry_http_connection_of(call);
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if ((status == 429 || status == 503) && connection->route &&
        connection->route->asks_for_retries_with_504)
        status = 504;
    ry_buffer_clear(&call->reply);
    ry_http_write_error(&call->reply, status, message);
    call->status = status;
    call->content_type = JSON;
    RY_LOG(connection->server->config.log, RY_WARNING, "refused a request",
           ry_log_text("request_id", call->request_id), ry_log_number("status", status),
           ry_log_text("reason", message));
    return true;
}

bool ry_http_refuse_for(struct ry_http_call *call, const char *service, enum ry_code code,
                        const char *message)
{
    bool may_pass = code == RY_UNAVAILABLE || code == RY_DEADLINE_EXCEEDED;

    if (may_pass)
        call->retry_after = 1;

    /* A 401 would blame the caller's token for a fault in this service's. */
    if (may_pass || code == RY_UNAUTHENTICATED)
        return ry_http_refuse(call, 503, "%s did not confirm this (%s); repeating it is safe",
                              service, message);
    return ry_http_refuse(call, ry_code_http_status(code), "%s", message);
}

enum MHD_Result ry_http_send(struct ry_http_connection *connection, struct MHD_Response *response)
{
    const struct ry_http_call *call = &connection->call;
    char seconds[16];

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", call->content_type);
    MHD_add_response_header(response, "X-Request-Id", call->request_id);
    if (call->retry_after) {
        snprintf(seconds, sizeof seconds, "%u", call->retry_after);
        MHD_add_response_header(response, "Retry-After", seconds);
    }
    if (call->page_policy) {
        MHD_add_response_header(response, "Content-Security-Policy", call->page_policy);
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        MHD_add_response_header(response, "Cache-Control", "no-store");
    }
    if (call->status == 401)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (call->status == 405)
        MHD_add_response_header(response, "Allow", connection->allowed_methods);
    if (connection->server->is_draining)
        MHD_add_response_header(response, "Connection", "close");
    enum MHD_Result result = MHD_queue_response(connection->mhd, call->status, response);

    MHD_destroy_response(response);
    return result;
}

void ry_http_send_raw(const struct ry_http_connection *connection, unsigned status,
                      unsigned retry_after, struct ry_str body)
{
    struct ry_buffer text = {0};

    ry_buffer_format(&text, "HTTP/1.1 %u %s\r\n", status, MHD_get_reason_phrase_for(status));
    if (retry_after)
        ry_buffer_format(&text, "Retry-After: %u\r\n", retry_after);
    ry_buffer_format(&text, "Connection: close\r\nContent-Type: " JSON "\r\n");
    ry_buffer_format(&text, "Content-Length: %zu\r\n\r\n", body.size);
    ry_buffer_append(&text, body);
    if (!text.failed && connection->speaks_tls)
        gnutls_record_send(connection->session, text.data, text.size);
    else if (!text.failed)
        send(connection->fd, text.data, text.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    ry_buffer_free(&text);
}
