#include "daemon/http/history/handlers.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/wire/json.h"

#include <stdlib.h>

void kv_draft_open(kv_draft *draft) {
    draft->out = kv_required(open_memstream(&draft->text, &draft->size));
}

char *kv_draft_close(kv_draft *draft) {
    return kv_required(!ferror(draft->out) && fclose(draft->out) == 0 ? draft->text : NULL);
}

void kv_draft_send(kv_draft *draft, kv_exchange *exchange, const char *type,
                   const kv_error *error) {
    char *text = kv_draft_close(draft);
    if (error) {
        free(text);
        kv_reply_error(exchange, error);
    } else {
        kv_reply_text(exchange, 200, type, text, draft->size);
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
