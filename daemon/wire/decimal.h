/* Finite doubles in decimal, as JSON has them. */
#pragma once

/* As %g would have it, but a whole number has ".0". */
typedef struct {
    char text[32];
} kv_decimal;

/* With the fewest digits that read back as the same double. */
kv_decimal kv_decimal_exact(double value);

/* To six digits. */
kv_decimal kv_decimal_rounded(double value);
