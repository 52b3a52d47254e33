#include "daemon/jobs/cores.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { TURN_NS = 2000000 };

/* A job in line for a core. */
typedef struct claimant {
    pthread_cond_t wake;
    bool granted;
    TAILQ_ENTRY(claimant) link;
} claimant;

/* One call of the executor's `run`. It is on offer to helpers while chunks are left. */
typedef struct offer {
    kv_share *share;
    kv_chunk_function *function;
    void *context;
    int64_t next, count;
    int helping;
    pthread_cond_t helped;
    TAILQ_ENTRY(offer) link;
} offer;

struct kv_cores {
    pthread_mutex_t lock;
    pthread_cond_t help_wanted;
    int spare; /* negative while urgent jobs borrow; positive only if nobody is in line */
    TAILQ_HEAD(, claimant) line;
    TAILQ_HEAD(, offer) offers;
    bool closing;
    int references; /* the owner's and the helpers', counted on the loop */
    uv_work_t helpers[];
};

/* The functions from here to `help` are called with the lock held. */

static void release_core(kv_cores *cores) {
    claimant *first = TAILQ_FIRST(&cores->line);
    if (!first || cores->spare < 0) {
        cores->spare++;
        return;
    }
    TAILQ_REMOVE(&cores->line, first, link);
    first->granted = true;
    pthread_cond_signal(&first->wake);
}

static void acquire_core(kv_share *share) {
    kv_cores *cores = share->cores;
    if (cores->spare > 0 || share->urgent) {
        cores->spare--;
    } else {
        claimant self = {.wake = PTHREAD_COND_INITIALIZER};
        TAILQ_INSERT_TAIL(&cores->line, &self, link);
        while (!self.granted)
            pthread_cond_wait(&self.wake, &cores->lock);
        pthread_cond_destroy(&self.wake);
    }
    share->turn_ends_ns = kv_monotonic_ns() + TURN_NS;
}

static void yield_if_wanted(kv_share *share) {
    kv_cores *cores = share->cores;
    bool wanted = cores->spare < 0 || !TAILQ_EMPTY(&cores->line);
    if (wanted && !share->urgent && kv_monotonic_ns() > share->turn_ends_ns) {
        release_core(cores);
        acquire_core(share);
    }
}

static void run_next_chunk(kv_cores *cores, offer *work) {
    int64_t chunk = work->next++;
    if (work->share->cancelled)
        work->next = work->count;
    TAILQ_REMOVE(&cores->offers, work, link);
    if (work->next < work->count) /* at the back, so that helpers serve jobs in turn */
        TAILQ_INSERT_TAIL(&cores->offers, work, link);
    pthread_mutex_unlock(&cores->lock);
    if (!work->share->cancelled)
        work->function(work->context, chunk);
    pthread_mutex_lock(&cores->lock);
}

static void help(uv_work_t *helper) {
    kv_cores *cores = helper->data;
    pthread_mutex_lock(&cores->lock);
    while (!cores->closing) {
        offer *work = TAILQ_FIRST(&cores->offers);
        if (!work || cores->spare <= 0) {
            pthread_cond_wait(&cores->help_wanted, &cores->lock);
            continue;
        }
        cores->spare--;
        work->helping++;
        run_next_chunk(cores, work);
        if (--work->helping == 0)
            pthread_cond_signal(&work->helped);
        release_core(cores);
    }
    pthread_mutex_unlock(&cores->lock);
}

static bool run_chunks(kv_executor *self, int64_t chunks, kv_chunk_function *function,
                       void *context) {
    kv_share *share = (kv_share *)self;
    kv_cores *cores = share->cores;
    offer work = {share, function, context, .count = chunks, .helped = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&cores->lock);
    if (chunks > 0)
        TAILQ_INSERT_TAIL(&cores->offers, &work, link);
    for (int64_t woken = 0; woken < chunks - 1 && woken < cores->spare; woken++)
        pthread_cond_signal(&cores->help_wanted);
    while (work.next < work.count) {
        run_next_chunk(cores, &work);
        yield_if_wanted(share);
    }
    while (work.helping)
        pthread_cond_wait(&work.helped, &cores->lock);
    pthread_mutex_unlock(&cores->lock);
    pthread_cond_destroy(&work.helped);
    return !share->cancelled;
}

void kv_share_take_core(kv_share *share) {
    pthread_mutex_lock(&share->cores->lock);
    acquire_core(share);
    pthread_mutex_unlock(&share->cores->lock);
}

void kv_share_give_core(kv_share *share) {
    kv_cores *cores = share->cores;
    pthread_mutex_lock(&cores->lock);
    release_core(cores);
    if (cores->spare > 0 && !TAILQ_EMPTY(&cores->offers))
        pthread_cond_signal(&cores->help_wanted);
    pthread_mutex_unlock(&cores->lock);
}

static bool is_cancelled(kv_executor *self) {
    return ((kv_share *)self)->cancelled;
}

static void report_progress(kv_executor *self, double fraction) {
    ((kv_share *)self)->progress = fraction;
}

static void set_idle(kv_executor *self, bool idle) {
    (idle ? kv_share_give_core : kv_share_take_core)((kv_share *)self);
}

void kv_share_init(kv_share *share, kv_cores *cores, bool urgent) {
    *share = (kv_share){.executor = {run_chunks, is_cancelled, report_progress, set_idle},
                        .cores = cores,
                        .urgent = urgent};
}

static void drop_reference(kv_cores *cores) {
    if (--cores->references == 0)
        free(cores);
}

static void helper_left(uv_work_t *helper, int status) {
    (void)status;
    drop_reference(helper->data);
}

kv_cores *kv_cores_new(uv_loop_t *loop, int count) {
    kv_cores *cores = kv_allocate(1, sizeof *cores + (count - 1) * sizeof *cores->helpers);
    pthread_mutex_init(&cores->lock, NULL);
    pthread_cond_init(&cores->help_wanted, NULL);
    TAILQ_INIT(&cores->line);
    TAILQ_INIT(&cores->offers);
    cores->spare = cores->references = count;
    for (int i = 0; i < count - 1; i++) {
        cores->helpers[i].data = cores;
        uv_queue_work(loop, &cores->helpers[i], help, helper_left);
    }
    return cores;
}

void kv_cores_close(kv_cores *cores) {
    pthread_mutex_lock(&cores->lock);
    cores->closing = true;
    pthread_cond_broadcast(&cores->help_wanted);
    pthread_mutex_unlock(&cores->lock);
    drop_reference(cores);
}
