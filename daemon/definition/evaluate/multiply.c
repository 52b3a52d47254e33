#include "daemon/definition/evaluate/multiply.h"

#include "daemon/ops/blas.h"
#include "kernels/tensor/bits.h"

#include <math.h>

enum {
    FEW_STEPS = 128,
    MANY_STEPS = 1 << 20, /* and this many lines each way repay narrowing the panels */
    MANY_LINES = 48
};

/* A call to BLAS takes a lock, which costs more than a few steps do. */
static void multiply_few(const kv_panels *self, const double *a, const double *b, double *result) {
    int64_t line[2], term[2];
    for (int k = 0; k < 2; k++) {
        line[k] = self->is_transposed[k] ? 1 : self->depth;
        term[k] = self->is_transposed[k] ? self->size[k] : 1;
    }
    for (int64_t i = 0; i < self->size[0]; i++)
        for (int64_t j = 0; j < self->size[1]; j++) {
            double sum = 0;
            for (int64_t t = 0; t < self->depth; t++)
                sum += a[i * line[0] + t * term[0]] * b[j * line[1] + t * term[1]];
            result[i * self->pitch + j] += sum;
        }
}

/* BLAS counts in int, and a row of the result may be longer. */
static void multiply_wide(const kv_panels *self, const double *a, const double *b, double *result) {
    bool across = self->is_transposed[0], down = self->is_transposed[1];
    int m = self->size[0], n = self->size[1], depth = self->depth;
    int rows_at_once = self->pitch > INT32_MAX / m ? 1 : m;
    for (int i = 0; i < m; i += rows_at_once)
        cblas_dgemm(CblasRowMajor, across ? CblasTrans : CblasNoTrans,
                    down ? CblasNoTrans : CblasTrans, rows_at_once, n, depth, 1,
                    a + (int64_t)i * (across ? 1 : depth), across ? m : depth, b, down ? n : depth,
                    1, result + i * self->pitch, rows_at_once > 1 ? (int)self->pitch : n);
}

/* False if a term or a panel's sum of them could leave float32's normal range. */
KV_HOT static bool narrow(const double *values, int64_t count, float *restrict narrowed) {
    int64_t misfits = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(values[i]);
        narrowed[i] = (float)values[i];
        misfits += (size != 0) & !((size >= 0x1p-62) & (size <= 0x1p56));
    }
    return misfits == 0;
}

KV_HOT static void widen(const kv_panels *self, const float *sums, double scale, bool adds,
                         double *restrict result) {
    int64_t columns = self->size[1];
    for (int64_t i = 0; i < self->size[0]; i++, sums += columns, result += self->pitch)
        if (adds)
            for (int64_t j = 0; j < columns; j++)
                result[j] += scale * sums[j];
        else
            for (int64_t j = 0; j < columns; j++)
                result[j] = scale * sums[j];
}

static bool multiply_narrow(const kv_panels *self, const double *a, const double *b,
                            kv_product_use use, bool adds, double *result) {
    bool across = self->is_transposed[0], down = self->is_transposed[1];
    int m = self->size[0], n = self->size[1], depth = self->depth;
    int64_t counts[] = {(int64_t)m * depth, (int64_t)n * depth};
    float *first = self->scratch, *second = first + counts[0], *sums = second + counts[1];
    if (!narrow(a, counts[0], first) || !narrow(b, counts[1], second))
        return false;
    cblas_sgemm(CblasRowMajor, across ? CblasTrans : CblasNoTrans, down ? CblasNoTrans : CblasTrans,
                m, n, depth, 1, first, across ? m : depth, second, down ? n : depth, 0, sums, n);

    /* A term meets its factors' two roundings, its own, and fewer than `depth` in the sum. */
    widen(self, sums, use == KV_AS_BOUND ? 1 + (depth + 3) * 0x1p-24 : 1, adds, result);
    return true;
}

void kv_multiply(const kv_panels *panels, const double *a, const double *b, kv_product_use use,
                 bool adds, double *result) {
    int64_t steps = (int64_t)panels->size[0] * panels->size[1] * panels->depth;
    if (use != KV_AS_VALUES && steps >= MANY_STEPS &&
        kv_min(panels->size[0], panels->size[1]) >= MANY_LINES &&
        multiply_narrow(panels, a, b, use, adds, result))
        return;
    for (int64_t i = 0; !adds && i < panels->size[0]; i++)
        memset(result + i * panels->pitch, 0, (size_t)panels->size[1] * sizeof *result);
    (steps <= FEW_STEPS ? multiply_few : multiply_wide)(panels, a, b, result);
}
