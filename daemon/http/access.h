/* Who may ask what: bearer tokens, and the Host and Origin that keep other sites' pages out. */
#pragma once

#include "daemon/base/error.h"

#include <stddef.h>
#include <sys/socket.h>

enum { KV_MAX_TOKEN_LENGTH = 512 };

typedef enum { KV_MAY_NOTHING, KV_MAY_READ, KV_MAY_WRITE } kv_permission;

/* Start from all zeros. With no tokens, everyone may write. */
typedef struct {
    struct kv_token *tokens;
    size_t token_count;
    char **origins;
    size_t origin_count;
} kv_access;

/* One line of a token file. An error never shows the token. */
bool kv_access_add_token(kv_access *access, const char *line, kv_error *error);

/* Gives `access` the tokens of `other`, which gets the old ones. */
void kv_access_swap_tokens(kv_access *access, kv_access *other);

bool kv_access_allow_origin(kv_access *access, const char *origin, kv_error *error);
void kv_access_free(kv_access *access);

/* The headers' values may be NULL. */
bool kv_access_check_site(const kv_access *access, const char *host, const char *origin,
                          kv_error *error);
bool kv_access_check_token(const kv_access *access, const char *authorization, kv_permission needed,
                           kv_error *error);
bool kv_access_lists_origin(const kv_access *access, const char *origin);

bool kv_address_is_loopback(const struct sockaddr *address);
