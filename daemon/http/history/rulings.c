/* Making, reading, renewing and withdrawing waivers, retirements and acceptances. */
#include "daemon/http/history/handlers.h"

#include "daemon/base/clock.h"
#include "daemon/base/entropy.h"
#include "daemon/base/memory.h"
#include "daemon/store/rulings.h"
#include "daemon/wire/history/ruling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_KEY_BYTES = 255 };

typedef struct {
    kv_ruling_record record;
    const char *key; /* an Idempotency-Key, or NULL */
    char fingerprint[32], id[KV_UUID_SIZE], owner[KV_UUID_SIZE];
    char *document;
} request;

static request request_of(const kv_exchange *exchange) {
    const char *path = kv_exchange_pattern(exchange);
    kv_ruling_kind kind = strstr(path, "waivers")       ? KV_WAIVER
                          : strstr(path, "retirements") ? KV_RETIREMENT
                                                        : KV_ACCEPTANCE;
    return (request){.record = {.kind = kind,
                                .id = kv_exchange_capture(exchange, 0),
                                .updated_ms = kv_now_ms()}};
}

static json_t *parse_body(const kv_exchange *exchange, kv_error *error) {
    size_t size;
    const char *body = kv_exchange_body(exchange, &size);
    return kv_posted_json(body, size, error);
}

static bool read_document(kv_db *db, void *context, kv_error *error) {
    request *self = context;
    const char *id = *self->owner ? self->owner : self->record.id;
    self->document = kv_db_ruling_document(db, self->record.kind, id, error);
    return self->document;
}

/* With the ruling as it now stands, unless `error` holds why the request failed. */
static void reply(kv_exchange *exchange, request *self, bool succeeded, kv_error *error) {
    if (succeeded && kv_exchange_read(exchange, read_document, self, error))
        kv_reply_json_text(exchange, self->document);
    else
        kv_reply_error(exchange, error);
}

static bool write_now(kv_exchange *exchange, kv_store_work *work, request *self, kv_error *error) {
    return kv_store_write_now(kv_exchange_services(exchange)->store, work, self, error);
}

static bool add(kv_db *db, void *context, kv_error *error) {
    request *self = context;
    if (self->key &&
        !kv_db_claim_key(db, self->key, self->fingerprint, self->id, self->owner, error))
        return false;
    return (self->key && strcmp(self->owner, self->id) != 0) ||
           kv_db_add_ruling(db, &self->record, error);
}

static bool amend(kv_db *db, void *context, kv_error *error) {
    return kv_db_amend_ruling(db, &((request *)context)->record, error);
}

/* A UUID of version 4. */
static void draw_id(char id[KV_UUID_SIZE]) {
    uint64_t noise[2] = {kv_entropy(), kv_entropy()};
    snprintf(id, KV_UUID_SIZE, "%08" PRIx32 "-%04x-4%03x-%04x-%012" PRIx64,
             (uint32_t)(noise[0] >> 32), (uint16_t)(noise[0] >> 16), (unsigned)noise[0] & 0xfff,
             (unsigned)(0x8000 | noise[1] >> 50), noise[1] & 0xffffffffffff);
}

static bool read_key(const kv_exchange *exchange, request *self, kv_error *error) {
    size_t size;
    const char *body = kv_exchange_body(exchange, &size);
    snprintf(self->fingerprint, sizeof self->fingerprint, "ruling %016" PRIx64,
             (uint64_t)XXH3_64bits_withSeed(body, size, self->record.kind));
    self->key = kv_exchange_header(exchange, "Idempotency-Key");
    return !self->key || (*self->key && strlen(self->key) <= MOST_KEY_BYTES) ||
           kv_invalid(error, "", "an Idempotency-Key has 1 to %d bytes", MOST_KEY_BYTES);
}

void kv_serve_new_ruling(kv_exchange *exchange) {
    request self = request_of(exchange);
    kv_error error;
    kv_ruling posted = {0};
    json_t *json = parse_body(exchange, &error);
    bool read = json && read_key(exchange, &self, &error) &&
                kv_read_posted_ruling(&(kv_field){.json = json, .error = &error}, self.record.kind,
                                      kv_now_ms(), &posted);
    json_decref(json);
    draw_id(self.id);
    self.record =
        (kv_ruling_record){self.record.kind,  self.id,           posted.terms, posted.created_ms,
                           posted.updated_ms, posted.expires_ms, false};
    bool added = read && write_now(exchange, add, &self, &error);
    free(posted.terms);
    reply(exchange, &self, added, &error);
}

void kv_serve_ruling(kv_exchange *exchange) {
    request self = request_of(exchange);
    reply(exchange, &self, true, &(kv_error){0});
}

void kv_serve_renewal(kv_exchange *exchange) {
    request self = request_of(exchange);
    kv_error error;
    json_t *json = parse_body(exchange, &error);
    bool read = json && kv_read_renewal(&(kv_field){.json = json, .error = &error},
                                        self.record.updated_ms, &self.record.expires_ms);
    json_decref(json);
    reply(exchange, &self, read && write_now(exchange, amend, &self, &error), &error);
}

void kv_serve_withdrawal(kv_exchange *exchange) {
    request self = request_of(exchange);
    kv_error error;
    self.record.withdrawn = true;
    reply(exchange, &self, write_now(exchange, amend, &self, &error), &error);
}
