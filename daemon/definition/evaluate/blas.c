#include "daemon/definition/evaluate/blas.h"

#include "daemon/base/memory.h"

#include <pthread.h>
#include <stdlib.h>

enum { SIDE = 301, CELLS = SIDE * SIDE };

static bool is_sound;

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
