#include "clients/cli/http.h"

#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/process.h"
#include "clients/cli/terminal.h"
#include "daemon/base/clock.h"
#include "daemon/base/entropy.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONNECT_LIMIT_S = 10, SILENCE_LIMIT_S = 300, RESTART_PATIENCE_S = 30, LONGEST_PAUSE_S = 30 };

typedef struct {
    CURL *curl;
    FILE *sink, *memory;
    char *text;
    size_t size;
    CURLcode code;
    long status;
    char failure[CURL_ERROR_SIZE];
} reply;

static bool names_this_machine(const char *url) {
    CURLU *parsed = curl_url();
    char *host = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0))
        kv_die("\"%s\" is not a URL such as http://127.0.0.1:7411", url);
    bool loopback =
        !strcmp(host, "127.0.0.1") || !strcmp(host, "localhost") || !strcmp(host, "[::1]");
    curl_free(host);
    curl_url_cleanup(parsed);
    return loopback;
}

/* Without the white space that comes with a token pasted or read from a file. */
static char *trimmed_token(const char *token) {
    token += strspn(token, " \t\r\n");
    size_t length = strcspn(token, " \t\r\n");
    if (token[length + strspn(token + length, " \t\r\n")])
        kv_die("KEVAL_TOKEN must hold the token alone, without \"read\" or \"write\" before it");
    return length ? kv_format("%.*s", (int)length, token) : NULL;
}

kv_server *kv_server_open(const char *url, const char *token, const char *cacert) {
    kv_server *server = kv_allocate(1, sizeof *server);
    server->url = kv_format("%s%s", strstr(url, "://") ? "" : "http://", url);
    server->is_loopback = names_this_machine(server->url);
    for (char *end = strchr(server->url, '\0'); end[-1] == '/';)
        *--end = '\0';
    server->token = token ? trimmed_token(token) : NULL;
    server->cacert = cacert;
    server->patience_s = -1;
    server->curl = curl_easy_init();
    if (!server->curl)
        kv_die("cannot start libcurl");
    return server;
}

void kv_server_close(kv_server *server) {
    curl_easy_cleanup(server->curl);
    free(server->url);
    free(server->token);
    free(server);
}

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    reply *answer = context;
    curl_easy_getinfo(answer->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    return fwrite(bytes, one, size,
                  answer->sink && answer->status < 300 ? answer->sink : answer->memory);
}

static int abort_if_asked(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return kv_stop_requested();
}

/* The wheel brings its own libcurl, which looks for the system's certificates where the system that
 * built it keeps them. NULL if they are there. */
static const char *certificates_elsewhere(void) {
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu and Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat and its kin */
        "/etc/ssl/ca-bundle.pem"};                           /* SUSE */
    const char *usual = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (usual && access(usual, R_OK) != 0)
        for (size_t i = 0; i < sizeof bundles / sizeof *bundles; i++)
            if (access(bundles[i], R_OK) == 0)
                return bundles[i];
    return NULL;
}

static void set_connection(const kv_server *server, const char *path) {
    CURL *curl = server->curl;
    char *url = kv_format("%s%s", server->url, path);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "keval/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_LIMIT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_LIMIT_S);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, abort_if_asked);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (server->is_loopback)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    const char *trusted = server->cacert ? server->cacert : certificates_elsewhere();
    if (trusted)
        curl_easy_setopt(curl, CURLOPT_CAINFO, trusted);
    if (server->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, server->token);
    }
}

/* Returns the open file that is being sent, if any. */
static FILE *set_body(CURL *curl, const kv_call *call) {
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->file) {
        FILE *file = kv_open(call->file, "re");
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, file);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)kv_file_size(call->file));
        return file;
    }
    if (call->method) {
        char *text = call->json ? kv_dump(call->json, JSON_COMPACT) : kv_duplicate("");
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, text);
        free(text);
    }
    return NULL;
}

static void exchange(kv_server *server, const kv_call *call, struct curl_slist *headers,
                     reply *answer) {
    *answer = (reply){.curl = server->curl, .sink = call->sink};
    answer->memory = open_memstream(&answer->text, &answer->size);
    if (call->sink && ftell(call->sink) > 0) { /* what an earlier try left */
        rewind(call->sink);
        if (ftruncate(fileno(call->sink), 0) != 0)
            kv_die("cannot write: %s", strerror(errno));
    }
    set_connection(server, call->path);
    FILE *file = set_body(server->curl, call);
    curl_easy_setopt(server->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(server->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(server->curl, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(server->curl, CURLOPT_ERRORBUFFER, answer->failure);
    answer->code = curl_easy_perform(server->curl);
    if (answer->code == CURLE_WRITE_ERROR)
        kv_die("cannot store the reply from %s: %s", server->url, strerror(errno));
    curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_setopt(server->curl, CURLOPT_ERRORBUFFER, NULL);
    fclose(answer->memory);
    if (file)
        fclose(file);
    kv_stop_if_requested();
}

static void describe_refusal(const kv_server *server, long status, const json_t *problem,
                             kv_error *error) {
    const char *detail = kv_text_at(problem, "detail"), *pointer = kv_text_at(problem, "pointer");
    if (*detail)
        kv_invalid(error, pointer, "%s", detail);
    else
        kv_invalid(error, "", "%s answered with status %ld; is it a kevald?", server->url, status);
    error->kind = (kv_error_kind)status;
    if (status == KV_UNAUTHORIZED && !server->token)
        kv_text_append(error->detail, sizeof error->detail, " (set KEVAL_TOKEN)");
    if (*pointer)
        kv_text_append(error->detail, sizeof error->detail, " (at %s)", pointer);
}

static void describe_silence(const kv_server *server, const reply *answer, kv_error *error) {
    kv_fail(error, 0, "no answer from %s: %s", server->url,
            *answer->failure ? answer->failure : curl_easy_strerror(answer->code));
    if ((answer->code == CURLE_PEER_FAILED_VERIFICATION ||
         answer->code == CURLE_SSL_CACERT_BADFILE) &&
        !server->cacert)
        kv_text_append(error->detail, sizeof error->detail,
                       " (--cacert or KEVAL_CACERT names a certificate to trust)");
    if (answer->code == CURLE_GOT_NOTHING && !server->has_answered &&
        strncmp(server->url, "http:", strlen("http:")) == 0)
        kv_text_append(error->detail, sizeof error->detail, " (if it serves TLS, use https://)");
}

static json_t *interpret(kv_server *server, const reply *answer, kv_error *error) {
    if (answer->code != CURLE_OK) {
        describe_silence(server, answer, error);
        return NULL;
    }
    server->has_answered = true;
    bool succeeded = answer->status >= 200 && answer->status < 300;
    if (succeeded && answer->sink)
        return json_null();
    json_t *json = json_loadb(answer->text, answer->size, JSON_ALLOW_NUL, NULL);
    if (succeeded && json_is_object(json))
        return json;
    describe_refusal(server, answer->status, json, error);
    json_decref(json);
    return NULL;
}

static bool is_passing_trouble(const reply *answer) {
    if (answer->code == CURLE_OK)
        return answer->status == KV_BUSY || (answer->status >= 502 && answer->status <= 504);
    return answer->code != CURLE_PEER_FAILED_VERIFICATION &&
           answer->code != CURLE_SSL_CACERT_BADFILE && answer->code != CURLE_UNSUPPORTED_PROTOCOL;
}

/* The key lets the daemon know a job or a suite that was sent again. */
static struct curl_slist *headers_for(const kv_call *call) {
    if (!call->json)
        return NULL;
    char *key = kv_format("Idempotency-Key: %016" PRIx64 "%016" PRIx64, kv_entropy(), kv_entropy());
    struct curl_slist *headers = curl_slist_append(NULL, key);
    free(key);
    return curl_slist_append(headers, "Content-Type: application/json");
}

static double patience_of(const kv_server *server) {
    if (server->patience_s >= 0)
        return server->patience_s;
    return server->has_answered ? RESTART_PATIENCE_S : 0;
}

json_t *kv_try(kv_server *server, kv_call call, kv_error *error) {
    struct curl_slist *headers = headers_for(&call);
    uint64_t first_failure = 0;
    for (int attempt = 0;; attempt++) {
        reply answer;
        exchange(server, &call, headers, &answer);
        json_t *json = interpret(server, &answer, error);
        free(answer.text);
        first_failure = attempt == 0 ? kv_monotonic_ns() : first_failure;
        double left = patience_of(server) - (kv_monotonic_ns() - first_failure) * 1e-9;
        if (json || !is_passing_trouble(&answer) || left <= 0.01) {
            curl_slist_free_all(headers);
            return json;
        }
        if (attempt == 0)
            kv_note("%s; trying again for up to %.0f s", error->detail, ceil(left));
        /* Jitter keeps a farm's shards from coming back all at once. */
        double jitter = 0.5 + kv_entropy() * 0x1p-65;
        kv_sleep(fmin(left, jitter * fmin(ldexp(0.25, attempt), LONGEST_PAUSE_S)));
    }
}

json_t *kv_ask(kv_server *server, kv_call call) {
    kv_error error;
    json_t *json = kv_try(server, call, &error);
    if (!json)
        kv_die("%s", error.detail);
    return json;
}

json_t *kv_get(kv_server *server, const char *format, ...) {
    char path[512] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(path, sizeof path, format, arguments);
    va_end(arguments);
    return kv_ask(server, (kv_call){.path = path});
}

void kv_download(kv_server *server, const char *path, const char *file) {
    FILE *sink = kv_open(file, "we");
    kv_ask(server, (kv_call){.path = path, .sink = sink});
    kv_close(sink, file);
}

void kv_add_query(char **path, const char *name, const char *value) {
    char *escaped = curl_easy_escape(NULL, value, 0);
    char *longer = kv_format("%s%c%s=%s", *path, strchr(*path, '?') ? '&' : '?', name, escaped);
    curl_free(escaped);
    free(*path);
    *path = longer;
}
