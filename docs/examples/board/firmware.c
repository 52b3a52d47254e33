/* Stands in for a board's firmware. It knows nothing of kevald, and speaks only in raw float32:
 *
 *     firmware softmax|silu ROW_LENGTH <input >output
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_ROW = 4096 };

static void softmax(float *row, size_t n) {
    float peak = -INFINITY, total = 0;
    for (size_t i = 0; i < n; i++)
        peak = fmaxf(peak, row[i]);
    for (size_t i = 0; i < n; i++) {
        row[i] = expf(row[i] - peak);
        total += row[i];
    }
    for (size_t i = 0; i < n; i++)
        row[i] /= total;
}

static void silu(float *row, size_t n) {
    for (size_t i = 0; i < n; i++)
        row[i] = row[i] == -INFINITY ? 0 : row[i] / (1 + expf(-row[i]));
}

int main(int argc, char **argv) {
    static float row[LONGEST_ROW];
    size_t n = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (n < 1 || n > LONGEST_ROW) {
        fprintf(stderr, "usage: firmware softmax|silu ROW_LENGTH, from 1 to %d\n", LONGEST_ROW);
        return EXIT_FAILURE;
    }
    while (fread(row, sizeof *row, n, stdin) == n) {
        (strcmp(argv[1], "softmax") == 0 ? softmax : silu)(row, n);
        fwrite(row, sizeof *row, n, stdout);
    }
    return EXIT_SUCCESS;
}
