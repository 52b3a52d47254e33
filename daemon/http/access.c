#include "daemon/http/access.h"

#include "daemon/base/memory.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Padded with zeros, so that every comparison takes the same time. */
typedef struct kv_token {
    char text[KV_MAX_TOKEN_LENGTH + 1];
    kv_permission permission;
} kv_token;

static bool starts_with_word(const char *text, const char *word, const char **rest) {
    size_t length = strlen(word);
    if (strncasecmp(text, word, length) != 0 || !strspn(text + length, " \t"))
        return false;
    *rest = text + length + strspn(text + length, " \t");
    return true;
}

bool kv_access_add_token(kv_access *access, const char *line, kv_error *error) {
    const char *text = "";
    kv_token token = {.permission = starts_with_word(line, "read", &text)    ? KV_MAY_READ
                                    : starts_with_word(line, "write", &text) ? KV_MAY_WRITE
                                                                             : KV_MAY_NOTHING};
    size_t length = strcspn(text, " \t");
    const char *rest = text + length + strspn(text + length, " \t");
    if (!length || (*rest && *rest != '#'))
        return kv_invalid(error, "", "expected \"read TOKEN\" or \"write TOKEN\"");
    if (length > KV_MAX_TOKEN_LENGTH)
        return kv_invalid(error, "", "a token has at most %d characters", KV_MAX_TOKEN_LENGTH);
    memcpy(token.text, text, length);
    access->tokens = kv_reallocate(access->tokens, access->token_count + 1, sizeof token);
    access->tokens[access->token_count++] = token;
    return true;
}

void kv_access_swap_tokens(kv_access *access, kv_access *other) {
    kv_access old = *access;
    access->tokens = other->tokens;
    access->token_count = other->token_count;
    other->tokens = old.tokens;
    other->token_count = old.token_count;
}

static bool equal_in_constant_time(const kv_token *a, const kv_token *b) {
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof a->text; i++)
        difference |= a->text[i] ^ b->text[i];
    return difference == 0;
}

static kv_permission permission_of(const kv_access *access, const char *text) {
    kv_token offered = {0};
    size_t length = strcspn(text, " \t");
    if (length > KV_MAX_TOKEN_LENGTH || text[length + strspn(text + length, " \t")])
        return KV_MAY_NOTHING;
    memcpy(offered.text, text, length);
    kv_permission best = KV_MAY_NOTHING;
    for (const kv_token *token = access->tokens; token < access->tokens + access->token_count;
         token++)
        if (equal_in_constant_time(token, &offered) && token->permission > best)
            best = token->permission;
    return best;
}

bool kv_access_check_token(const kv_access *access, const char *authorization, kv_permission needed,
                           kv_error *error) {
    const char *text;
    if (!access->token_count || needed == KV_MAY_NOTHING)
        return true;
    if (!authorization || !starts_with_word(authorization, "Bearer", &text))
        return kv_fail(error, KV_UNAUTHORIZED,
                       "this needs a token, in the header \"Authorization: Bearer TOKEN\"");
    kv_permission granted = permission_of(access, text);
    if (granted == KV_MAY_NOTHING)
        return kv_fail(error, KV_UNAUTHORIZED, "the token isn't one of this daemon's");
    return granted >= needed ||
           kv_fail(error, KV_FORBIDDEN, "this needs a write token, and yours may only read");
}

/* What follows http:// or https://, or NULL. */
static const char *authority_of(const char *origin) {
    if (strncasecmp(origin, "http://", 7) == 0)
        return origin + 7;
    return strncasecmp(origin, "https://", 8) == 0 ? origin + 8 : NULL;
}

/* Browsers leave the scheme's own port out of an Origin. */
static int without_default_port(const char *origin, int length) {
    const char *port = strncasecmp(origin, "https", 5) == 0 ? ":443" : ":80";
    int shorter = length - (int)strlen(port);
    return strncmp(origin + shorter, port, strlen(port)) == 0 ? shorter : length;
}

bool kv_access_allow_origin(kv_access *access, const char *origin, kv_error *error) {
    const char *authority = authority_of(origin);
    size_t length = authority ? strcspn(authority, "/?#*@ ") : 0;
    if (!length || (authority[length] && strcmp(authority + length, "/") != 0))
        return kv_invalid(error, "", "\"%s\" isn't an origin, such as https://ci.example:8443",
                          origin);
    access->origins = kv_reallocate(access->origins, access->origin_count + 1, sizeof(char *));
    access->origins[access->origin_count++] =
        kv_format("%.*s", without_default_port(origin, authority + length - origin), origin);
    return true;
}

bool kv_access_lists_origin(const kv_access *access, const char *origin) {
    for (size_t i = 0; origin && i < access->origin_count; i++)
        if (strcasecmp(access->origins[i], origin) == 0)
            return true;
    return false;
}

static bool is_ipv4_loopback(struct in_addr address) {
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool kv_address_is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return is_ipv4_loopback(((const struct sockaddr_in *)address)->sin_addr);
}

/* ":PORT" or "". */
static const char *port_of(const char *authority) {
    const char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
    return bracket ? bracket + 1 : strchrnul(authority, ':');
}

/* Only names that no DNS answer can point elsewhere. Any port will do, for tunnels. */
static bool names_loopback(const char *authority) {
    char name[64];
    const char *port = port_of(authority);
    snprintf(name, sizeof name, "%.*s", (int)(port - authority), authority);
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    struct in_addr address;
    return strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0 ||
           (inet_pton(AF_INET, name, &address) == 1 && is_ipv4_loopback(address));
}

static bool is_own_origin(const char *origin, const char *host) {
    const char *authority = authority_of(origin);
    if (!authority || !host)
        return false;
    return strcasecmp(authority, host) == 0 || (names_loopback(authority) && names_loopback(host) &&
                                                strcmp(port_of(authority), port_of(host)) == 0);
}

bool kv_access_check_site(const kv_access *access, const char *host, const char *origin,
                          kv_error *error) {
    if (!access->token_count && host && !names_loopback(host))
        return kv_fail(error, KV_FORBIDDEN,
                       "without --token-file the daemon answers only to localhost, not to the Host "
                       "\"%s\"",
                       host);
    return !origin || is_own_origin(origin, host) || kv_access_lists_origin(access, origin) ||
           kv_fail(error, KV_FORBIDDEN, "pages from the Origin \"%s\" need --allow-origin", origin);
}

void kv_access_free(kv_access *access) {
    for (size_t i = 0; i < access->origin_count; i++)
        free(access->origins[i]);
    free(access->origins);
    free(access->tokens);
}
