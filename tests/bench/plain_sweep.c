/* The usual exhaustive test of expf, for comparison: a plain loop against libm's double exp.
 * Usage: plain-sweep PART PARTS. Prints the largest error in ULPs over that share of the inputs. */
#include "kernels/tensor/bits.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    double worst = 0;
    uint64_t parts = strtoull(argv[2], NULL, 10);
    for (uint64_t block = strtoull(argv[1], NULL, 10); block < 1 << 16; block += parts)
        for (uint32_t i = 0; i < 1 << 16; i++) {
            float x = kv_bits_float((uint32_t)block << 16 | i);
            double exact = exp((double)x);
            if (exact <= FLT_MAX)
                worst = kv_larger(fabs(expf(x) - exact) /
                                      (kv_binade(kv_larger(exact, FLT_MIN)) * FLT_EPSILON),
                                  worst);
        }
    printf("%.4f\n", worst);
    return 0;
}
