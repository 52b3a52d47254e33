#include "daemon/ops/blas.h"

#include "daemon/base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 301, CELLS = SIDE * SIDE };

static bool is_sound;

/* OpenBLAS's constructor, which does nothing when it is called again. */
void gotoblas_init(void) __attribute__((weak));

/* OpenBLAS picks its kernels by the processor's model, and its slowest for a model that is newer
 * than itself. The processor's features are a better guide. */
static char *kernel_setting(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
#ifdef KV_WITH_AVX512
    if (__builtin_cpu_supports("avx512vl"))
        return "OPENBLAS_CORETYPE=SkylakeX";
#endif
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "OPENBLAS_CORETYPE=Haswell";
#endif
    return NULL;
}

/* OpenBLAS reads the environment and starts its threads as it loads, before main could set
 * anything. So it is started earlier still, in an environment that nothing else sees. Of two
 * settings the first counts, so the user's own choice of kernels stands. */
static void start_blas(int count, char **arguments, char **environment) {
    (void)count, (void)arguments;
    size_t size = 0;
    while (environment[size])
        size++;
    char *settings[size + 3], **before = environ;
    settings[0] = "OPENBLAS_NUM_THREADS=1";
    memcpy(settings + 1, environment, size * sizeof *settings);
    settings[size + 1] = kernel_setting();
    settings[size + 2] = NULL;
    environ = settings;
    if (gotoblas_init)
        gotoblas_init();
    environ = before;
}

/* The loader calls this before any library's constructor. */
__attribute__((section(".preinit_array"), used)) static __typeof__(start_blas) *const early =
    start_blas;

/* On small whole numbers nothing rounds, so (a b) w must equal a (b w) exactly. */
static bool multiplies_right(const double *a, const double *b, double *product) {
    double weighed[SIDE] = {0};
    bool right = true;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0,
                product, SIDE);
    for (int j = 0; j < SIDE; j++)
        for (int k = 0; k < SIDE; k++)
            weighed[k] += b[j * SIDE + k] * (j + 1);
    for (int i = 0; i < SIDE; i++) {
        double difference = 0;
        for (int j = 0; j < SIDE; j++)
            difference += product[i * SIDE + j] * (j + 1) - a[i * SIDE + j] * weighed[j];
        right &= difference == 0;
    }
    return right;
}

static void open_blas(void) {
    double *cells = kv_allocate(CELLS, 3 * sizeof *cells);
    for (unsigned i = 0; i < 2 * CELLS; i++)
        cells[i] = i * 2654435761U >> 28;
    openblas_set_num_threads(1);
    is_sound = multiplies_right(cells, cells + CELLS, cells + CELLS + CELLS);
    free(cells);
}

bool kv_blas_is_sound(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_blas);
    return is_sound;
}
