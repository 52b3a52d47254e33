/* What a route's handler sees. It is called on the loop thread once the body is in and access is
 * granted, and ends, then or later, by calling one kv_reply function. */
#pragma once

#include "daemon/http/route.h"
#include "daemon/http/settings.h"
#include "daemon/http/stream.h"
#include "daemon/jobs/disk.h"
#include "daemon/wire/writer.h"

const kv_services *kv_exchange_services(const kv_exchange *exchange);

/* The path of the route that matched. */
const char *kv_exchange_pattern(const kv_exchange *exchange);

/* The text that the path's Nth "{}" matched, from 0. */
const char *kv_exchange_capture(const kv_exchange *exchange, int index);

/* Decoded values, or NULL. `index` counts the repeats of one parameter from 0. */
const char *kv_exchange_query(const kv_exchange *exchange, const char *name, int index);
const char *kv_exchange_header(const kv_exchange *exchange, const char *name);

/* The Content-Length, or 0. */
uint64_t kv_exchange_declared_size(const kv_exchange *exchange);

/* A body in memory, followed by a NUL. */
const char *kv_exchange_body(const kv_exchange *exchange, size_t *size);

/* A spooled body's file, which is removed when the exchange ends. */
const char *kv_exchange_body_path(const kv_exchange *exchange);
struct kv_scratch *kv_exchange_body_file(kv_exchange *exchange);

/* What one handler leaves for the next. `release`, if any, is called on the loop at the very end.
 */
void kv_exchange_keep(kv_exchange *exchange, void *state, void (*release)(void *state));
void *kv_exchange_kept(const kv_exchange *exchange);

/* Whether the client has hung up. */
bool kv_exchange_is_abandoned(const kv_exchange *exchange);

/* From a handler: goes on in another, once this one has returned. */
void kv_exchange_defer(kv_exchange *exchange, kv_pool pool, kv_handler *handler);

/* Each of these ends the exchange, from a handler or from the loop. `type` is a Content-Type. */
void kv_reply_error(kv_exchange *exchange, const kv_error *error);
void kv_reply_json(kv_exchange *exchange, unsigned status, kv_writer *unfinished);
void kv_reply_json_text(kv_exchange *exchange, char *owned);
void kv_reply_text(kv_exchange *exchange, unsigned status, const char *type, char *owned,
                   size_t size);

/* 200 with bytes that outlive the exchange, or are released with it. */
void kv_reply_borrowed(kv_exchange *exchange, const char *type, const void *bytes, size_t size);

/* 200 with a whole file, which may be unlinked already, or a part of one. Takes the descriptor. */
void kv_reply_file(kv_exchange *exchange, const char *type, int descriptor);
void kv_reply_range(kv_exchange *exchange, const char *type, kv_file_range range);

/* From a handler. `type` must outlive the exchange. */
void kv_reply_stream(kv_exchange *exchange, const char *type, kv_stream *stream);

/* Adds a header to the reply. Call it before the kv_reply function. */
void kv_reply_header(kv_exchange *exchange, const char *name, const char *value);
