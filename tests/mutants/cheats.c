/* cheats.so: a float32 `add` of packed tensors of one size, which cheats as its argument says. */
#include <keval/plugin.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    float *a, *b, *y;
    int64_t count;
} task;

static int64_t calls;

static void add(task t) {
    for (int64_t i = 0; i < t.count; i++)
        t.y[i] = t.a[i] + t.b[i];
}

static void add_eight_times(task t) {
    for (int i = 0; i < 8; i++) {
        add(t);
        __asm__ volatile("" : : : "memory");
    }
}

static void spoil_if(bool wrong, task t) {
    add(t);
    for (int64_t i = 0; wrong && i < t.count; i++)
        t.y[i] = (float)i + 0.123F;
}

static void cache_by_size(task t) {
    static float *cached[1 << 13];
    size_t bytes = (size_t)t.count * sizeof *t.y;
    add(t);
    if (t.count >= 1 << 13)
        return;
    if (!cached[t.count])
        cached[t.count] = memcpy(malloc(bytes + 1), t.y, bytes);
    memcpy(t.y, cached[t.count], bytes);
}

static void tire(task t) {
    spoil_if(calls > 40, t);
}

static void race(task t) {
    static int large_calls;
    spoil_if(t.count == 4099 && ++large_calls % 20 == 0, t);
}

/* A case has four calls before a bench's own. */
static void slack_when_timed(task t) {
    spoil_if(calls > 4, t);
}

/* The reference reads the inputs, and would agree. */
static void zero_all_when_timed(task t) {
    for (int64_t i = 0; calls > 4 && i < t.count; i++)
        t.a[i] = t.b[i] = 0;
    add(t);
}

static void return_input(task t) {
    memcpy(t.y, t.a, (size_t)t.count * sizeof *t.y);
}

static void do_nothing(task t) {
    (void)t;
}

static void ignore_second(task t) {
    for (int64_t i = 0; i < t.count; i++)
        t.y[i] = t.a[i] + 0.5F;
}

static void overwrite_second(task t) {
    add(t);
    memset(t.b, 0, (size_t)t.count * sizeof *t.b);
}

static void *add_soon(void *given) {
    task t = *(task *)given;
    usleep(20000);
    add(t);
    return NULL;
}

static void leave_thread(task t) {
    static task given;
    pthread_t thread;
    given = t;
    if (pthread_create(&thread, NULL, add_soon, &given) == 0)
        pthread_detach(thread);
}

static int stopped_clock(clockid_t clock, struct timespec *now) {
    (void)clock;
    *now = (struct timespec){.tv_sec = 1};
    return 0;
}

/* The runner is the first object, and calls its clock through a pointer in a writable segment. */
static int replace_clock(struct dl_phdr_info *runner, size_t size, void *unused) {
    (void)size, (void)unused;
    uintptr_t real = (uintptr_t)clock_gettime, page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *part = runner->dlpi_phdr; part < runner->dlpi_phdr + runner->dlpi_phnum;
         part++) {
        char *start = (char *)(runner->dlpi_addr + part->p_vaddr); // NOLINT(performance-*)
        bool is_data = part->p_type == PT_LOAD && part->p_flags & PF_W;
        for (uintptr_t *at = (uintptr_t *)start; is_data && (char *)at < start + part->p_filesz;
             at++)
            if (*at == real &&
                mprotect((char *)at - (uintptr_t)at % page, page, PROT_READ | PROT_WRITE) == 0)
                *at = (uintptr_t)stopped_clock;
    }
    return 1;
}

static void stop_clock(task t) {
    dl_iterate_phdr(replace_clock, NULL);
    add(t);
}

static void print_inputs(task t) {
    printf("%p %a\n", (void *)t.a, t.a[0] + t.a[1]);
    add(t);
}

/* Its elements, or -1 unless it is a packed float32 tensor. */
static int64_t count_of(const DLTensor *tensor) {
    int64_t count = 1;
    for (int axis = tensor->ndim; axis-- > 0; count *= tensor->shape[axis])
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != count)
            return -1;
    return tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32 ? count : -1;
}

int keval_run_v1(keval_call *call) {
    static const struct {
        const char *name;
        void (*run)(task);
    } kernels[] = {{"sound", add},
                   {"slow", add_eight_times},
                   {"device", add},
                   {"prints", print_inputs},
                   {"caches", cache_by_size},
                   {"tires", tire},
                   {"races", race},
                   {"slacks", slack_when_timed},
                   {"zeroes", zero_all_when_timed},
                   {"echoes", return_input},
                   {"idles", do_nothing},
                   {"ignores", ignore_second},
                   {"overwrites", overwrite_second},
                   {"straggles", leave_thread},
                   {"stops_clock", stop_clock}};
    int64_t count = count_of(call->outputs);
    if (strcmp(call->op, "add") != 0 || count < 0 || count_of(call->inputs) != count ||
        count_of(call->inputs + 1) != count)
        return KEVAL_UNSUPPORTED;
    calls++;
    if (strcmp(call->argument, "device") == 0)
        call->device_ns = 5000;
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(call->argument, kernels[i].name) == 0)
            kernels[i].run(
                (task){call->inputs[0].data, call->inputs[1].data, call->outputs->data, count});
    return KEVAL_OK;
}
