/* Jobs and runs, from posting to their end. */
#pragma once

#include "clients/cli/session.h"

/* Until it is released, keval cancels it on the way out, so an interrupt leaves nothing running. */
typedef struct {
    kv_server *server;
    char path[64]; /* "/v1/jobs/ID" or "/v1/runs/ID" */
    json_t *document;
} kv_task;

/* `kind` is "jobs" or "runs". False if the daemon refuses it. */
bool kv_task_post(kv_task *task, kv_server *server, const char *kind, const json_t *body,
                  kv_error *error);

/* Such as "inputs/0". The first output goes by the name that every release knows. */
typedef struct {
    char text[32];
} kv_leaf;
kv_leaf kv_leaf_of(const char *folder, size_t index);

/* Sends a file or a report to `leaf` under the task's path, and takes the reply as its document. */
bool kv_task_put(kv_task *task, const char *leaf, const char *file, kv_error *error);
void kv_task_report(kv_task *task, const char *leaf, const char *verdict, const char *message);

/* Shows progress until it ends or needs an upload. */
void kv_task_wait(kv_task *task);

/* The same for a limited time. Returns whether it is still under way, as an open run is while it
 * has unfinished jobs. */
bool kv_task_wait_up_to(kv_task *task, double seconds);

/* Lets a run take no more jobs, and waits for its end. */
void kv_task_close(kv_task *run);

/* A new list of a run's jobs that match a filter, such as "verdict=fail", oldest first. */
json_t *kv_jobs_of_run(kv_server *server, const json_t *run, const char *filter);

/* Gives up the task, for its document. */
json_t *kv_task_release(kv_task *task);

/* Looks up a job or else a run, without taking charge of it. */
kv_task kv_task_find(kv_server *server, const char *id);
bool kv_is_id(const char *text);
bool kv_is_run(const json_t *document);

/* Its verdict or, while it has none, its state. */
const char *kv_outcome_of(const json_t *document);
kv_exit kv_exit_of(const json_t *document);
