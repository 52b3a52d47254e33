/* keval-runner: loads one plugin and calls it for the daemon. It does no arithmetic on tensors,
 * since a plugin built with fast-math changes the rounding of its whole process. */
#include "daemon/base/clock.h"
#include "daemon/runner/channel.h"
#include "daemon/runner/children.h"
#include "daemon/runner/confinement.h"
#include "daemon/runner/crash.h"
#include "daemon/runner/regions.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef int run_function(keval_call *call);
typedef const char *describe_function(const char *argument);

static void send_reply(kv_runner_reply reply, const char *prefix, const char *text) {
    snprintf(reply.text, sizeof reply.text, "%s%s", prefix, text ? text : "");
    fflush(NULL);
    kv_channel_send(&reply);
}

static void reply_unable(const char *prefix, const char *text) {
    send_reply((kv_runner_reply){.kind = KV_REPLY_UNABLE}, prefix, text);
}

/* The copy lies in no folder, so it can't find libraries by $ORIGIN. The original can, and once
 * they are loaded the copy finds them by name. Its errors also name the user's own file. */
static void *open_library(const char *path) {
    char copy[32];
    snprintf(copy, sizeof copy, "/proc/self/fd/%d", KV_RUNNER_IMAGE_FD);
    void *library = dlopen(copy, RTLD_NOW);
    if (library)
        return library;
    void *original = dlopen(path, RTLD_NOW);
    library = original ? dlopen(copy, RTLD_NOW) : NULL;
    if (library)
        dlclose(original);
    return library;
}

static run_function *load(const char *path, const char *argument) {
    errno = 0;
    void *library = open_library(path);
    if (!library) {
        reply_unable("", dlerror());
        return NULL;
    }
    run_function *run = (run_function *)dlsym(library, "keval_run_v1");
    if (!run) {
        reply_unable("it exports no keval_run_v1", "; include <keval/plugin.h>");
        return NULL;
    }
    describe_function *describe = (describe_function *)dlsym(library, "keval_describe_v1");
    const char *device = describe ? describe(argument) : NULL;
    kv_channel_end_if_forked();
    kv_children_spare();
    const int *revision = dlsym(library, "keval_revision_v1");
    send_reply((kv_runner_reply){.kind = KV_REPLY_LOADED, .code = revision ? *revision : 1}, "",
               device);
    return run;
}

/* Built anew for each call, so that nothing a plugin overwrites reaches the next. */
typedef struct {
    keval_call call;
    DLTensor tensors[KV_RUNNER_REGIONS];
    keval_span spans[KV_RUNNER_REGIONS];
    keval_param params[KV_RUNNER_PARAMS];
} call_frame;

static void unpack(kv_runner_request *request, const char *argument, call_frame *frame) {
    int inputs = request->input_count;
    for (int i = 0; i < inputs + request->output_count; i++) {
        kv_runner_tensor *tensor = &request->tensors[i];
        char *base = kv_regions_base(tensor->region);
        frame->tensors[i] = (DLTensor){.data = base + tensor->data_offset,
                                       .device = {kDLCPU, 0},
                                       .ndim = tensor->rank,
                                       .dtype = tensor->dtype,
                                       .shape = tensor->shape,
                                       .strides = tensor->strides};
        frame->spans[i] = (keval_span){base + tensor->span_offset, tensor->span_bytes};
    }
    for (int i = 0; i < request->param_count; i++)
        frame->params[i] = (keval_param){request->params[i].name, request->params[i].value,
                                         request->params[i].integer};
    frame->call = (keval_call){.size = sizeof(keval_call),
                               .input_count = inputs,
                               .output_count = request->output_count,
                               .param_count = request->param_count,
                               .op = request->op,
                               .argument = argument,
                               .inputs = frame->tensors,
                               .outputs = frame->tensors + inputs,
                               .params = frame->params,
                               .input_spans = frame->spans,
                               .output_spans = frame->spans + inputs,
                               .seed = request->seed};
}

/* The outputs close as the clock stops, so no thread can go on with the work untimed. */
static void call_plugin(run_function *run, keval_call *call, const kv_runner_request *request) {
    kv_runner_reply reply = {.kind = KV_REPLY_RETURNED};
    errno = 0;
    reply.start_ns = kv_monotonic_ns();
    reply.code = run(call);
    reply.kernel_ns = kv_monotonic_ns() - reply.start_ns;
    reply.last_error = errno;
    for (int j = 0; j < request->output_count; j++)
        kv_regions_close(request->tensors[request->input_count + j].region);
    kv_channel_end_if_forked();
    reply.lost_children = kv_children_end();
    reply.device_ns = call->device_ns;
    reply.unguarded = call->unguarded != 0;
    memcpy(reply.text, call->message, sizeof reply.text);
    fflush(NULL);
    kv_channel_send(&reply);
}

static void serve(run_function *run, const char *argument) {
    for (;;) {
        kv_runner_request request;
        kv_runner_buffers buffers;
        kv_channel_receive(&request, &buffers);
        if (!kv_regions_update(request.regions, &buffers)) {
            reply_unable("the runner can't map the tensors: ", strerror(errno));
            return;
        }
        call_frame frame;
        unpack(&request, argument, &frame);
        call_plugin(run, &frame.call, &request);
    }
}

int main(int argc, char **argv) {
    kv_error error;
    bool is_ours = argc >= 4 && strcmp(argv[1], KV_RUNNER_VERSION) == 0;
    bool is_confined = is_ours && kv_confine(argv + 4, &error);
    if (!is_ours || !kv_channel_open()) {
        fputs("keval-runner runs plugins for a kevald of the same release, which starts it.\n",
              stderr);
        return 2;
    }
    if (!is_confined) {
        reply_unable("it can't be confined, so see --plugin-unconfined: ", error.detail);
        return 1;
    }
    setvbuf(stdout, NULL, _IONBF, 0); /* what is printed just before a crash matters most */
    kv_crash_report_enable();
    kv_children_adopt();
    run_function *run = load(argv[2], argv[3]);
    if (run)
        serve(run, argv[3]);
    return 1;
}
