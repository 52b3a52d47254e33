/* Aligned columns on stdout. */
#pragma once

enum { KV_MAX_COLUMNS = 16 };

typedef struct {
    int columns, count;
    char **cells; /* row by row, the headings first */
} kv_table;

/* `headings` are separated by commas. */
kv_table kv_table_start(const char *headings);

/* Fills the next cell. A verdict or a status gets its colour. */
void kv_table_add(kv_table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints and frees it. A column with nothing in it is left out. */
void kv_table_print(kv_table *table, int indent);
