#include "daemon/jobs/scheduler.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY = 100 };

/* Notes its letter when it is done. While `held`, it goes on through chunks. */
typedef struct {
    kv_task task;
    char letter;
    uint64_t memory;
    atomic_bool held;
} probe;

static kv_scheduler *scheduler;
static char finished[32];

static void open_scheduler(void) {
    setenv("UV_THREADPOOL_SIZE", "8", true);
    scheduler = kv_scheduler_new(uv_default_loop(), 1, MEMORY);
}

static void close_scheduler(void) {
    kv_scheduler_stop(scheduler);
    kv_scheduler_close(scheduler);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

TestSuite(scheduler, .init = open_scheduler, .fini = close_scheduler, .timeout = 60);

static uint64_t measure(kv_task *task) {
    return ((probe *)task)->memory;
}

static void pause_briefly(void *context, int64_t chunk) {
    (void)context;
    (void)chunk;
    usleep(200);
}

static void run(kv_task *task, kv_executor *executor) {
    while (((probe *)task)->held && executor->run(executor, 1, pause_briefly, NULL))
        continue;
}

static void done(kv_task *task) {
    finished[strlen(finished)] = ((probe *)task)->letter;
}

static void submit(probe *probes, int count) {
    for (int i = 0; i < count; i++) {
        probes[i].task.measure = measure;
        probes[i].task.run = run;
        probes[i].task.done = done;
        kv_scheduler_submit(scheduler, &probes[i].task);
    }
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static void expect_finished(const char *letters) {
    while (strlen(finished) < strlen(letters))
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    cr_assert_str_eq(finished, letters);
}

Test(scheduler, owners_take_turns) {
    probe probes[5] = {0};
    for (int i = 0; i < 5; i++) {
        probes[i].letter = "abcXY"[i];
        probes[i].task = (kv_task){.size = KV_MEDIUM, .owner = i < 3 ? probes : probes + 1};
    }
    submit(probes, 5);
    expect_finished("aXbYc");
}

Test(scheduler, smaller_tasks_pass_one_that_holds_the_only_core) {
    probe large = {{.size = KV_LONG}, 'L', .held = true},
          medium = {{.size = KV_MEDIUM}, .letter = 'm'};
    submit(&large, 1);
    submit(&medium, 1);
    expect_finished("m");
    kv_scheduler_cancel(scheduler, &large.task);
    expect_finished("mL");
}

Test(scheduler, only_brief_tasks_pass_one_that_waits_for_memory) {
    probe holder = {{.size = KV_LONG}, 'h', 60, true};
    probe starved = {{.size = KV_MEDIUM}, 's', .memory = MEMORY};
    probe later[] = {{{.size = KV_MEDIUM, .device = &holder}, 'd', .memory = 10},
                     {{.size = KV_TINY}, 't', .memory = 10}};
    submit(&holder, 1);
    submit(&starved, 1);
    submit(later, 2);
    expect_finished("t");
    cr_assert_eq(kv_scheduler_reserved(scheduler), 60);
    holder.held = false;
    expect_finished("thsd");
    cr_assert_eq(kv_scheduler_reserved(scheduler), 0);
}

Test(scheduler, a_device_takes_one_task_at_a_time) {
    probe probes[] = {{{.size = KV_LONG, .device = finished}, 'a', .held = true},
                      {{.size = KV_TINY, .device = finished}, .letter = 'b'},
                      {{.size = KV_TINY}, .letter = 'c'}};
    submit(probes, 3);
    expect_finished("c");
    probes[0].held = false;
    expect_finished("cab");
}

Test(scheduler, nothing_runs_beside_a_task_that_is_alone) {
    probe probes[] = {{{.size = KV_TINY}, .letter = 't'},
                      {{.size = KV_LONG, .alone = true}, 'A', .held = true}};
    submit(probes, 2);
    usleep(20000);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    probes[1].held = false;
    expect_finished("At");
}

Test(scheduler, kept_memory_is_reserved_until_it_is_released) {
    probe keeper = {{.keeps_memory = true}, 'k', .memory = 70};
    submit(&keeper, 1);
    expect_finished("k");
    cr_assert_eq(kv_scheduler_reserved(scheduler), 70);
    kv_scheduler_release(scheduler, &keeper.task);
    cr_assert_eq(kv_scheduler_reserved(scheduler), 0);
}

static void expect_reason(const probe *waiting, const char *words) {
    char *reason = kv_scheduler_explain(scheduler, &waiting->task);
    cr_assert(reason && strstr(reason, words), "%c: %s", waiting->letter, reason ? reason : "none");
    free(reason);
}

Test(scheduler, tasks_that_fit_pass_those_that_wait_for_a_download) {
    probe download = {{.keeps_memory = true}, 'k', .memory = 30};
    probe probes[] = {{{.size = KV_MEDIUM}, 'A', .memory = 80},
                      {{.size = KV_MEDIUM}, 'B', .memory = 90},
                      {{.size = KV_MEDIUM}, 'm', .memory = 70}};
    submit(&download, 1);
    expect_finished("k");
    submit(probes, 3);
    expect_finished("km");
    expect_reason(&probes[1], "90 bytes of memory: running jobs hold 0 and downloads hold 30");
    kv_scheduler_release(scheduler, &download.task);
    expect_finished("kmAB");
}

Test(scheduler, nothing_more_passes_a_large_task_once_the_download_ends) {
    probe download = {{.keeps_memory = true}, 'k', .memory = 30};
    probe large = {{.size = KV_MEDIUM}, 'L', .memory = 80};
    probe passer = {{.size = KV_LONG}, 'p', 50, true};
    probe late = {{.size = KV_MEDIUM}, 'l', .memory = 30};
    submit(&download, 1);
    expect_finished("k");
    submit(&large, 1);
    submit(&passer, 1);
    kv_scheduler_release(scheduler, &download.task);
    submit(&late, 1);
    expect_reason(&large, "running jobs hold 50");
    expect_reason(&late, "behind earlier work that needs 80");
    passer.held = false;
    expect_finished("kpLl");
}

Test(scheduler, overlapping_downloads_do_not_starve_a_large_task) {
    probe large = {{.size = KV_MEDIUM}, 'L', .memory = 80};
    probe downloads[] = {{{.keeps_memory = true}, 'a', .memory = 30},
                         {{.size = KV_LONG, .keeps_memory = true}, 'w', .memory = 30},
                         {{.size = KV_LONG, .keeps_memory = true}, 'f', .memory = 10},
                         {{.keeps_memory = true}, 'b', .memory = 30},
                         {{.keeps_memory = true}, 'c', .memory = 30}};
    submit(downloads, 1);
    expect_finished("a");
    submit(&large, 1);
    submit(downloads + 1, 2); /* the second fits beside the large one */
    expect_finished("af");
    submit(downloads + 3, 1); /* brief, and the large one has to wait for `a` in any case */
    expect_finished("afb");
    kv_scheduler_release(scheduler, &downloads[0].task);
    submit(downloads + 4, 1);
    cr_assert_eq(kv_scheduler_reserved(scheduler), 40);
    kv_scheduler_cancel(scheduler, &downloads[1].task);
    kv_scheduler_release(scheduler, &downloads[3].task);
    expect_finished("afbwLc");
}
