#include "daemon/credentials.h"

#include "daemon/base/log.h"
#include "daemon/http/certificate.h"
#include "daemon/lines.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool add_token(void *access, char *line, kv_error *error) {
    return kv_access_add_token(access, line, error);
}

/* No tokens would let everyone write, so an empty file is an error. */
static bool read_tokens(const char *path, kv_access *access, kv_error *error) {
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_mode & S_IROTH)
        kv_log("warning: every user of this machine can read %s", path);
    kv_access fresh = {0};
    bool read = kv_lines_read(path, add_token, &fresh, error) &&
                (fresh.token_count || kv_invalid(error, "", "%s has no tokens", path));
    if (read)
        kv_access_swap_tokens(access, &fresh);
    kv_access_free(&fresh);
    return read;
}

static bool read_certificate(const kv_options *options, kv_error *error) {
    char *chain = kv_text_file_read(options->tls_cert, error);
    char *key = chain ? kv_text_file_read(options->tls_key, error) : NULL;
    bool installed = key && kv_certificate_install(chain, key, error);
    free(chain);
    free(key);
    return installed;
}

bool kv_credentials_read(const kv_options *options, kv_access *access, kv_error *error) {
    if (options->token_file && !read_tokens(options->token_file, access, error))
        return false;
    if (!options->tls_cert != !options->tls_key)
        return kv_invalid(error, "", "--tls-cert and --tls-key go together");
    return !options->tls_cert || read_certificate(options, error);
}

/* Opening a pipe would hold up the loop until something writes to it. */
static bool can_reread(const char *path, kv_error *error) {
    struct stat facts;
    return stat(path, &facts) != 0 || S_ISREG(facts.st_mode) ||
           kv_invalid(error, "", "%s isn't a regular file", path);
}

static void log_outcome(const char *what, bool reloaded, const kv_error *error) {
    if (reloaded)
        kv_log("reloaded the %s", what);
    else
        kv_log("keeping the old %s: %s", what, error->detail);
}

void kv_credentials_reload(const kv_options *options, kv_access *access) {
    kv_error error;
    const char *tokens = options->token_file;
    if (tokens)
        log_outcome("tokens", can_reread(tokens, &error) && read_tokens(tokens, access, &error),
                    &error);
    if (options->tls_cert)
        log_outcome("certificate",
                    can_reread(options->tls_cert, &error) && can_reread(options->tls_key, &error) &&
                        read_certificate(options, &error),
                    &error);
    if (!tokens && !options->tls_cert)
        kv_log("there are no tokens and no certificate to reload");
}
