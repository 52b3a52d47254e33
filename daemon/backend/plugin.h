/* A registered plugin and its runner, which lives from job to job. One job uses it at a time. */
#pragma once

#include "daemon/backend/buffers.h"

typedef struct kv_plugin kv_plugin;

kv_plugin *kv_plugin_new(const char *runner_path, const char *path, const char *argument);
void kv_plugin_free(kv_plugin *plugin);

/* From its next runner on. Both are borrowed. */
void kv_plugin_confine(kv_plugin *plugin, const char *name, const kv_confinement *confinement);

/* Before a job's first call: picks up a rebuilt file. Its calls all run the same copy. */
void kv_plugin_begin_job(kv_plugin *plugin);

/* The call's tensors lie in `bank`. Starts a runner if there is none. `outcome` is zeroed. */
void kv_plugin_call(kv_plugin *plugin, const kv_bank *bank, const keval_call *call, int revision,
                    double timeout_s, kv_executor *executor, kv_call_outcome *outcome);

/* Whether its runner has threads beyond its own two. */
bool kv_plugin_has_threads(const kv_plugin *plugin);

/* Between calls: if the runner crashes within the time, that is the outcome. */
void kv_plugin_listen(kv_plugin *plugin, const kv_bank *bank, double seconds, kv_executor *executor,
                      kv_call_outcome *outcome);

void kv_plugin_stop_runner(kv_plugin *plugin);

/* Moves the hash, device and log into the result, which may be NULL. */
void kv_plugin_end_job(kv_plugin *plugin, kv_result *result);
