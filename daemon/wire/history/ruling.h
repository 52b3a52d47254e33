/* Waivers, retirements and acceptances, as they are posted and as an export has them. */
#pragma once

#include "daemon/model/ruling.h"
#include "daemon/wire/field.h"

typedef struct {
    char *terms;        /* a JSON object with the scope, the reason and the link; free it */
    int64_t expires_ms; /* a waiver's */
    int64_t created_ms, updated_ms;
    bool withdrawn;
} kv_ruling;

/* An op, a dtype and a backend may have any spelling that a job takes. On failure, there is nothing
 * to free. */
bool kv_read_posted_ruling(const kv_field *body, kv_ruling_kind kind, int64_t now_ms,
                           kv_ruling *ruling);

/* Names stay as they are, and unknown fields are passed over. */
bool kv_read_exported_ruling(const kv_field *record, kv_ruling_kind kind, kv_ruling *ruling);

/* The body that renews a waiver. */
bool kv_read_renewal(const kv_field *body, int64_t now_ms, int64_t *expires_ms);
