#include "daemon/backend/plugin.h"

#include "daemon/backend/confinement.h"
#include "daemon/backend/image.h"
#include "daemon/backend/outcome.h"
#include "daemon/backend/process.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert((int)KV_RUNNER_REGIONS == KV_MAX_REGIONS && (int)KV_RUNNER_PARAMS == KV_MAX_PARAMS &&
                   (int)KV_RUNNER_RANK == KV_MAX_RANK,
               "the protocol has room for every call");

/* Loading may start a device, so a short limit on calls doesn't shorten it below this. */
static const double least_load_timeout_s = 5;

/* For a crashed runner to print its backtrace. */
static const double last_words_s = 0.25;

struct kv_plugin {
    char *runner_path, *path, *argument;
    const char *name;
    const kv_confinement *confinement; /* or NULL */
    bool may_be_hindered;              /* by that, during this job */
    kv_image image;
    kv_process runner;
    uint64_t sequence, sent_ns;
    uint64_t mapped[KV_MAX_REGIONS]; /* the serial numbers of the runner's buffers */
    char device[256];
    int revision; /* of the header that it was built against */
};

kv_plugin *kv_plugin_new(const char *runner_path, const char *path, const char *argument) {
    kv_plugin *plugin = kv_allocate(1, sizeof *plugin);
    plugin->runner_path = kv_duplicate(runner_path);
    plugin->path = kv_duplicate(path);
    plugin->argument = kv_duplicate(argument);
    plugin->image.fd = -1;
    return plugin;
}

void kv_plugin_free(kv_plugin *plugin) {
    kv_process_stop(&plugin->runner);
    kv_image_free(&plugin->image);
    free(plugin->runner_path);
    free(plugin->path);
    free(plugin->argument);
    free(plugin);
}

void kv_plugin_confine(kv_plugin *plugin, const char *name, const kv_confinement *confinement) {
    plugin->name = name;
    plugin->confinement = confinement;
}

void kv_plugin_stop_runner(kv_plugin *plugin) {
    kv_process_stop(&plugin->runner);
}

void kv_plugin_begin_job(kv_plugin *plugin) {
    if (!kv_image_is_current(&plugin->image, plugin->path, plugin->argument)) {
        kv_process_stop(&plugin->runner);
        kv_image_free(&plugin->image);
        plugin->device[0] = '\0';
    } else if (plugin->runner.pid && kv_process_has_ended(&plugin->runner)) {
        kv_process_stop(&plugin->runner); /* between jobs, so neither is to blame */
    }
}

void kv_plugin_end_job(kv_plugin *plugin, kv_result *result) {
    if (plugin->may_be_hindered)
        kv_capture_add(&plugin->runner.log, kv_confinement_note, strlen(kv_confinement_note));
    plugin->may_be_hindered = false;
    char *log = kv_capture_take(&plugin->runner.log);
    if (!result) {
        free(log);
        return;
    }
    snprintf(result->backend_hash, sizeof result->backend_hash, "%s", plugin->image.hash);
    snprintf(result->device, sizeof result->device, "%s", plugin->device);
    free(result->log);
    result->log = log;
}

/* The two processes read one clock, so an honest call lies between the request and now. */
static bool is_mistimed(const kv_plugin *plugin, const kv_runner_reply *reply) {
    uint64_t now_ns = kv_monotonic_ns();
    return reply->kind == KV_REPLY_RETURNED &&
           (reply->start_ns < plugin->sent_ns || reply->start_ns > now_ns ||
            reply->kernel_ns > now_ns - reply->start_ns);
}

/* Waits for the latest request's answer. Only a runner that answered in good order lives on. */
static void await_reply(kv_plugin *plugin, int region_count, double timeout_s,
                        kv_executor *executor, kv_call_outcome *outcome) {
    kv_packet packet;
    kv_runner_reply reply;
    int last_error = 0;
    bool lives_on = false;
    kv_wait_result waited = kv_process_wait(&plugin->runner, timeout_s, executor, &packet);
    if (waited == KV_ENDED) {
        kv_outcome_ended(outcome, kv_process_stop(&plugin->runner));
    } else if (waited == KV_OVERDUE) {
        kv_outcome_timed_out(outcome, timeout_s);
    } else if (waited == KV_CANCELLED) {
        kv_outcome_cancelled(outcome);
    } else if (!kv_reply_parse(packet.bytes, packet.size, plugin->sequence, region_count, &reply)) {
        kv_outcome_say(outcome, KV_CALL_FAILED, "it wrote to descriptor %d, which it didn't open",
                       KV_RUNNER_SOCKET_FD);
    } else if (is_mistimed(plugin, &reply)) {
        kv_outcome_say(outcome, KV_CALL_MISTIMED, "it changed the clock that times it");
    } else {
        kv_outcome_replied(outcome, &reply);
        if (reply.kind == KV_REPLY_LOADED) {
            snprintf(plugin->device, sizeof plugin->device, "%s", reply.text);
            plugin->revision = reply.code;
        }
        if (reply.kind == KV_REPLY_CRASHED)
            kv_process_wait(&plugin->runner, last_words_s, executor, &packet);

        /* A device that failed or went missing often stays so for the rest of its process. A
         * plugin that counts on the children it lost starts them again in a new one. */
        lives_on = (outcome->status == KV_CALL_OK || outcome->status == KV_CALL_UNSUPPORTED) &&
                   !reply.lost_children;
        last_error = reply.last_error;
    }
    if (!lives_on)
        kv_process_stop(&plugin->runner);
    if (plugin->confinement)
        plugin->may_be_hindered |= kv_confinement_explain(outcome, last_error, &plugin->runner.log);
}

static bool start_process(kv_plugin *plugin, kv_error *error) {
    const char *first[] = {plugin->runner_path, KV_RUNNER_VERSION, plugin->path, plugin->argument};
    kv_words words = {0};
    for (size_t i = 0; i < sizeof first / sizeof *first; i++)
        kv_words_add(&words, first[i]);
    if (plugin->confinement)
        kv_confinement_add_terms(plugin->confinement, plugin->name, &words);
    bool started = kv_process_start(&plugin->runner, words.items, plugin->image.fd, error);
    kv_words_free(&words);
    return started;
}

static bool start_runner(kv_plugin *plugin, double timeout_s, kv_executor *executor,
                         kv_call_outcome *outcome) {
    plugin->sequence = 0;
    memset(plugin->mapped, 0, sizeof plugin->mapped);
    kv_error error;
    kv_call_outcome load = {0};
    if ((plugin->image.fd >= 0 ||
         kv_image_copy(&plugin->image, plugin->path, plugin->argument, &error)) &&
        start_process(plugin, &error))
        await_reply(plugin, 0, fmax(timeout_s, least_load_timeout_s), executor, &load);
    else
        kv_outcome_say(&load, KV_CALL_UNAVAILABLE, "%s", error.detail);

    if (load.status == KV_CALL_CANCELLED)
        *outcome = load;
    else if (load.status != KV_CALL_OK)
        kv_outcome_say(outcome, KV_CALL_UNAVAILABLE, "the plugin won't load: %s", load.message);
    return load.status == KV_CALL_OK;
}

static void pack_tensor(kv_runner_tensor *packed, const DLTensor *tensor, const keval_span *span,
                        const kv_bank *bank) {
    int region = 0;
    while (region < bank->count - 1 && bank->buffers[region].base != span->base)
        region++;
    const char *base = bank->buffers[region].base;
    packed->region = region;
    packed->rank = tensor->ndim;
    packed->dtype = tensor->dtype;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        packed->shape[axis] = tensor->shape[axis];
        packed->strides[axis] = tensor->strides[axis];
    }
    packed->data_offset = (uint64_t)((const char *)tensor->data - base);
    packed->span_offset = (uint64_t)((const char *)span->base - base);
    packed->span_bytes = span->bytes;
}

static void pack_call(kv_runner_request *request, const keval_call *call, const kv_bank *bank) {
    request->seed = call->seed;
    request->input_count = call->input_count;
    request->output_count = call->output_count;
    request->param_count = call->param_count;
    snprintf(request->op, sizeof request->op, "%s", call->op);
    for (int k = 0; k < call->input_count; k++)
        pack_tensor(&request->tensors[k], &call->inputs[k], &call->input_spans[k], bank);
    for (int j = 0; j < call->output_count; j++)
        pack_tensor(&request->tensors[call->input_count + j], &call->outputs[j],
                    &call->output_spans[j], bank);
    for (int i = 0; i < call->param_count; i++) {
        snprintf(request->params[i].name, sizeof request->params[i].name, "%s",
                 call->params[i].name);
        request->params[i].value = call->params[i].value;
        request->params[i].integer = call->params[i].integer;
    }
}

static void pack_regions(kv_plugin *plugin, const kv_bank *bank, kv_runner_request *request,
                         kv_runner_buffers *buffers) {
    for (int i = 0; i < bank->count; i++) {
        const kv_buffer *buffer = &bank->buffers[i];
        request->regions[i].bytes = bank->used[i];
        if (plugin->mapped[i] == buffer->serial)
            continue;
        plugin->mapped[i] = buffer->serial;
        request->regions[i].new_buffer_bytes = buffer->bytes;
        buffers->fds[buffers->count++] = buffer->fd;
    }
}

void kv_plugin_call(kv_plugin *plugin, const kv_bank *bank, const keval_call *call, int revision,
                    double timeout_s, kv_executor *executor, kv_call_outcome *outcome) {
    if (!plugin->runner.pid && !start_runner(plugin, timeout_s, executor, outcome))
        return;
    if (plugin->revision < revision) {
        kv_outcome_say(outcome, KV_CALL_UNSUPPORTED,
                       "it was built against a keval/plugin.h from before calls like this one; "
                       "make it check output_count and every tensor's dtype, and rebuild it");
        return;
    }
    kv_runner_request request;
    memset(&request, 0, sizeof request); /* padding too: the daemon's stack isn't the plugin's */
    kv_runner_buffers buffers = {0};
    request.sequence = ++plugin->sequence;
    pack_call(&request, call, bank);
    pack_regions(plugin, bank, &request, &buffers);
    plugin->sent_ns = kv_monotonic_ns();

    /* If the runner has gone, waiting finds out why. */
    if (kv_process_send(&plugin->runner, &request, &buffers) || errno == EPIPE ||
        errno == ECONNRESET) {
        await_reply(plugin, bank->count, timeout_s, executor, outcome);
        return;
    }
    kv_outcome_say(outcome, KV_CALL_UNAVAILABLE, "can't reach the runner: %s", strerror(errno));
    kv_process_stop(&plugin->runner);
}

bool kv_plugin_has_threads(const kv_plugin *plugin) {
    enum { LINKS_OF_A_FOLDER = 2, OWN_THREADS = 2 };
    char path[40];
    struct stat tasks;
    snprintf(path, sizeof path, "/proc/%d/task", (int)plugin->runner.pid);
    return stat(path, &tasks) == 0 && tasks.st_nlink > LINKS_OF_A_FOLDER + OWN_THREADS;
}

void kv_plugin_listen(kv_plugin *plugin, const kv_bank *bank, double seconds, kv_executor *executor,
                      kv_call_outcome *outcome) {
    if (plugin->runner.pid && kv_process_speaks_within(&plugin->runner, seconds))
        await_reply(plugin, bank->count, last_words_s, executor, outcome);
}
