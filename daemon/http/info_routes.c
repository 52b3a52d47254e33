/* What the daemon says of itself, and the files that are built into it. */
#include "daemon/http/routes.h"
#include "daemon/wire/catalogue.h"
#include "daemon/wire/suite.h"
#include "schema/schema.h"

#include <string.h>
#include <sys/param.h>

extern const kv_embedded_file kv_dashboard_files[];

static const kv_jobs_settings *settings_of(const kv_exchange *exchange) {
    return kv_jobs_settings_of(kv_exchange_services(exchange)->jobs);
}

static void get_health(kv_exchange *exchange) {
    kv_error error;
    if (!kv_store_is_writable(kv_exchange_services(exchange)->store, &error)) {
        kv_fail(&error, KV_UNAVAILABLE, "the daemon serves reads, but can't store new work: %s",
                error.detail);
        kv_reply_error(exchange, &error);
        return;
    }
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_write_text(&out, "status", "ok");
    kv_write_text(&out, "version", PACKAGE_VERSION);
    kv_end_object(&out);
    kv_reply_json(exchange, 200, &out);
}

static void get_ops(kv_exchange *exchange) {
    kv_reply_json_text(exchange, kv_catalogue_text());
}

static void get_op(kv_exchange *exchange) {
    kv_error error;
    char *op = kv_op_text(kv_exchange_capture(exchange, 0), &error);
    if (op)
        kv_reply_json_text(exchange, op);
    else
        kv_reply_error(exchange, &error);
}

static void get_backends(kv_exchange *exchange) {
    static const char *const kinds[] = {[KV_BACKEND_BUILTIN] = "builtin",
                                        [KV_BACKEND_PLUGIN] = "plugin",
                                        [KV_BACKEND_EXTERNAL] = "external"};
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_begin_list(&out, "items");
    const kv_backend *backend;
    for (size_t i = 0; (backend = kv_registry_at(settings_of(exchange)->registry, i)); i++) {
        kv_begin_object(&out, NULL);
        kv_write_text(&out, "name", kv_backend_name(backend));
        kv_write_text(&out, "kind", kinds[kv_backend_kind_of(backend)]);
        kv_end_object(&out);
    }
    kv_end_list(&out);
    kv_end_object(&out);
    kv_reply_json(exchange, 200, &out);
}

static void get_limits(kv_exchange *exchange) {
    const kv_jobs_settings *settings = settings_of(exchange);
    const struct {
        const char *name;
        int64_t value;
    } limits[] = {{"body_bytes", KV_MAX_BODY},
                  {"json_nesting", KV_MAX_NESTING},
                  {"json_values", KV_MAX_JSON_VALUES},
                  {"memory_bytes", settings->memory_limit},
                  {"threads", settings->threads},
                  {"suite_jobs", KV_MAX_SUITE_JOBS},
                  {"queued_jobs", KV_MAX_QUEUED},
                  {"awaiting_jobs", KV_MAX_AWAITING},
                  {"unfinished_runs", KV_MAX_LIVE_RUNS},
                  {"upload_quota_bytes", settings->upload_quota},
                  {"upload_expiry_s", settings->upload_expiry_ms / 1000},
                  {"wait_s", KV_MAX_WAIT_S},
                  {"long_polls", settings->max_long_polls}};
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        kv_write_integer(&out, limits[i].name, MIN(limits[i].value, KV_MAX_EXACT_INTEGER));
    kv_end_object(&out);
    kv_reply_json(exchange, 200, &out);
}

static const char *type_of(const char *name) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"},
                                           {".json", "application/json"}};
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < sizeof types / sizeof *types; i++)
        if (strcmp(suffix, types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

static void send_embedded(kv_exchange *exchange, const kv_embedded_file *file, const char *name) {
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (file->name) {
        kv_reply_borrowed(exchange, type_of(name), file->text, file->size);
        return;
    }
    kv_error error;
    kv_fail(&error, KV_NOT_FOUND, "there is no \"%.64s\"; /v1/openapi.json lists the routes", name);
    kv_reply_error(exchange, &error);
}

static void get_description(kv_exchange *exchange) {
    send_embedded(exchange, kv_schema_files, "openapi.json");
}

static void get_schema(kv_exchange *exchange) {
    send_embedded(exchange, kv_schema_files, kv_exchange_capture(exchange, 0));
}

static void get_dashboard(kv_exchange *exchange) {
    const char *name = kv_exchange_capture(exchange, 0);
    send_embedded(exchange, kv_dashboard_files, name ? name : "index.html");
}

const kv_route kv_info_routes[] = {
    {"GET", "/healthz", .handle = get_health},
    {"GET", "/v1/ops", get_ops, .pool = KV_ON_READER},
    {"GET", "/v1/ops/{}", .handle = get_op},
    {"GET", "/v1/backends", .handle = get_backends},
    {"GET", "/v1/limits", .handle = get_limits},
    {"GET", "/v1/openapi.json", .handle = get_description},
    {"GET", "/v1/schemas/{}", .handle = get_schema},
    {"GET", "/", .handle = get_dashboard},
    {"GET", "/{}", .handle = get_dashboard},
    {0},
};
