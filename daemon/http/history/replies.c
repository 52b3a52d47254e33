#include "daemon/http/history/handlers.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/wire/json.h"

#include <stdlib.h>

void kv_text_buffer_open(kv_text_buffer *buffer) {
    buffer->out = kv_required(open_memstream(&buffer->text, &buffer->size));
}

char *kv_text_buffer_close(kv_text_buffer *buffer) {
    return kv_required(!ferror(buffer->out) && fclose(buffer->out) == 0 ? buffer->text : NULL);
}

void kv_text_buffer_send(kv_text_buffer *buffer, kv_exchange *exchange, const char *type,
                         const kv_error *error) {
    char *text = kv_text_buffer_close(buffer);
    if (error) {
        free(text);
        kv_reply_error(exchange, error);
    } else {
        kv_reply_text(exchange, 200, type, text, buffer->size);
    }
}

void kv_json_send(kv_writer *out, kv_exchange *exchange, const kv_error *error) {
    if (error) {
        free(kv_writer_finish(out));
        kv_reply_error(exchange, error);
    } else {
        kv_reply_json(exchange, 200, out);
    }
}

json_t *kv_stored_json(const char *text) {
    kv_error error;
    json_t *json = kv_document_parse(text, &error);
    if (!json)
        kv_log("can't read a stored document: %s", error.detail);
    return json;
}

bool kv_exchange_read(kv_exchange *exchange, kv_store_work *work, void *context, kv_error *error) {
    return kv_store_read_now(kv_exchange_services(exchange)->store, work, context, error);
}
