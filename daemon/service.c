#include "daemon/service.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/threads.h"
#include "daemon/credentials.h"
#include "daemon/http/certificate.h"
#include "daemon/http/server.h"
#include "daemon/jobs/jobs.h"
#include "daemon/listener.h"
#include "daemon/machine.h"

#include <libgen.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { PARENT_CHECK_MS = 250 };

typedef struct {
    const kv_options *options;
    uv_loop_t *loop;
    kv_access access;
    char *db, *files, *host, *cpu;
    int max_connections;
    kv_listener listener;
    kv_confinement confinement;
    kv_registry *registry;
    kv_store *store;
    kv_jobs *jobs;
    kv_server *server;
    pid_t parent;
    uv_signal_t terminate, interrupt, hangup;
    uv_timer_t parent_check;
} service;

static bool read_access(service *self, kv_error *error) {
    const kv_options *options = self->options;
    for (size_t i = 0; i < options->origins.count; i++)
        if (!kv_access_allow_origin(&self->access, options->origins.items[i], error))
            return false;
    return kv_credentials_read(options, &self->access, error);
}

static bool register_plugins(service *self, kv_error *error) {
    const kv_options *options = self->options;
    self->registry = kv_registry_new(NULL);
    for (size_t i = 0; i < options->plugins.count; i++)
        if (!kv_registry_add_plugin(self->registry, options->plugins.items[i], error))
            return false;
    for (size_t i = 0; i < options->plugin_folders.count; i++)
        if (!kv_registry_add_folder(self->registry, options->plugin_folders.items[i], error))
            return false;
    kv_set_thread_count(options->threads);
    return kv_machine_size_pool(
        kv_jobs_pool_size(self->registry, options->threads) + kv_server_pool_size(), error);
}

static bool open_store(service *self, kv_error *error) {
    self->db = self->options->db ? kv_duplicate(self->options->db) : kv_machine_default_db();
    if (!self->db)
        return kv_invalid(error, "", "give --db, or set HOME or XDG_STATE_HOME");
    self->files = kv_format("%s.files", self->db);
    char *copy = kv_duplicate(self->db);
    if (kv_folder_create(dirname(copy), error))
        self->store = kv_store_open(self->loop, self->db, error);
    free(copy);
    return self->store ||
           kv_fail(error, KV_UNAVAILABLE, "%s", error->detail); /* not a bad setting */
}

static bool confine_plugins(service *self, kv_error *error) {
    const kv_options *options = self->options;
    self->confinement = (kv_confinement){.db = self->db,
                                         .files = self->files,
                                         .tokens = options->token_file,
                                         .key = options->tls_key,
                                         .writable = options->plugin_writable.items,
                                         .writable_count = options->plugin_writable.count,
                                         .network = options->plugin_network,
                                         .memory = options->plugin_memory};
    return options->plugin_unconfined ||
           kv_registry_confine(self->registry, &self->confinement, error);
}

static bool open_jobs(service *self, kv_error *error) {
    const kv_options *options = self->options;
    self->host = options->host_name ? kv_duplicate(options->host_name) : kv_machine_name();
    self->cpu = kv_machine_cpu();
    self->max_connections = kv_machine_allow_connections(options->max_connections);
    kv_jobs_settings settings = {
        .store = self->store,
        .registry = self->registry,
        .environment = {self->host, options->target ? options->target : self->cpu, self->cpu,
                        PACKAGE_VERSION},
        .folder = self->files,
        .threads = options->threads,
        .max_long_polls = self->max_connections - self->max_connections / 8,
        .memory_limit = options->memory_limit,
        .upload_quota = options->upload_quota,
        .upload_expiry_ms = options->upload_expiry_s * 1000,
        .retain_ms = (int64_t)ceil(options->retain_days * 86400e3)};
    self->jobs = kv_jobs_open(self->loop, &settings, error);
    return self->jobs;
}

static bool open_server(service *self, kv_error *error) {
    kv_server_settings settings = {.listener = self->listener.socket,
                                   .access = &self->access,
                                   .tls = self->options->tls_cert,
                                   .max_connections = self->max_connections,
                                   .idle_timeout_s = self->options->idle_timeout_s,
                                   .services = {self->store, self->jobs}};
    self->server = kv_server_start(self->loop, &settings, error);
    return self->server;
}

static bool open_parts(service *self, kv_error *error) {
    const char *address = self->options->listen ? self->options->listen : "127.0.0.1:7411";
    return read_access(self, error) && register_plugins(self, error) &&
           kv_listen(&self->listener, address, !self->access.token_count, error) &&
           open_store(self, error) && confine_plugins(self, error) && open_jobs(self, error) &&
           open_server(self, error);
}

static void stop_on_signal(uv_signal_t *signal, int number) {
    kv_log("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    uv_stop(signal->loop);
}

static void reload_on_signal(uv_signal_t *signal, int number) {
    (void)number;
    service *self = signal->data;
    if (self->server)
        kv_credentials_reload(self->options, &self->access);
}

/* From before the start, which can be slow: a SIGHUP then takes effect once the loop runs. */
static void watch_hangups(service *self) {
    uv_signal_init(self->loop, &self->hangup);
    self->hangup.data = self;
    uv_signal_start(&self->hangup, reload_on_signal, SIGHUP);
}

static void stop_if_orphaned(uv_timer_t *timer) {
    if (getppid() != ((service *)timer->data)->parent)
        uv_stop(timer->loop);
}

/* Afterwards a second signal ends the process at once, which loses nothing. */
static void serve_until_stopped(service *self) {
    uv_signal_init(self->loop, &self->terminate);
    uv_signal_init(self->loop, &self->interrupt);
    uv_timer_init(self->loop, &self->parent_check);
    self->parent_check.data = self;
    uv_signal_start(&self->terminate, stop_on_signal, SIGTERM);
    uv_signal_start(&self->interrupt, stop_on_signal, SIGINT);
    if (self->options->exit_with_parent)
        uv_timer_start(&self->parent_check, stop_if_orphaned, PARENT_CHECK_MS, PARENT_CHECK_MS);

    bool tls = self->options->tls_cert;
    if (!self->listener.is_loopback && !tls)
        kv_log("warning: without --tls-cert, tokens cross the network unencrypted");
    kv_log("kevald " PACKAGE_VERSION " serves %s", self->db);
    printf("listening on %s://%s\n", tls ? "https" : "http", self->listener.authority);
    fflush(stdout);
    uv_run(self->loop, UV_RUN_DEFAULT);

    uv_close((uv_handle_t *)&self->terminate, NULL);
    uv_close((uv_handle_t *)&self->interrupt, NULL);
    uv_close((uv_handle_t *)&self->parent_check, NULL);
}

static void close_parts(service *self) {
    if (self->server)
        kv_server_stop(self->server);
    if (self->jobs)
        kv_jobs_stop(self->jobs);
    while ((self->server && kv_server_is_busy(self->server)) ||
           (self->jobs && kv_jobs_is_busy(self->jobs)))
        uv_run(self->loop, UV_RUN_ONCE);
    if (self->server)
        kv_server_close(self->server);
    if (self->store)
        kv_store_close(self->store);
    if (self->jobs)
        kv_jobs_close(self->jobs);
    uv_close((uv_handle_t *)&self->hangup, NULL);
    signal(SIGHUP, SIG_IGN);
    uv_run(self->loop, UV_RUN_DEFAULT);
    if (self->registry)
        kv_registry_free(self->registry);
    kv_access_free(&self->access);
    kv_certificate_forget();
    char *texts[] = {self->db, self->files, self->host, self->cpu};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        free(texts[i]);
}

bool kv_serve(const kv_options *options, kv_error *error) {
    service self = {.options = options, .loop = uv_default_loop(), .parent = getppid()};
    watch_hangups(&self);
    bool opened = open_parts(&self, error);
    if (opened)
        serve_until_stopped(&self);
    close_parts(&self);
    uv_loop_close(self.loop);
    return opened;
}
