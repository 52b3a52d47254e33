#include "clients/cli/table.h"

#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

kv_table kv_table_start(const char *headings) {
    kv_table table = {0};
    while (*headings && table.count < KV_MAX_COLUMNS) {
        int length = (int)strcspn(headings, ",");
        kv_table_add(&table, "%.*s", length, headings);
        headings += length + (headings[length] == ',');
    }
    table.columns = table.count;
    return table;
}

void kv_table_add(kv_table *table, const char *format, ...) {
    char text[1024] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(text, sizeof text, format, arguments);
    va_end(arguments);
    if ((table->count & (table->count - 1)) == 0)
        table->cells = kv_reallocate(table->cells, 2 * (size_t)table->count + 1, sizeof(char *));
    table->cells[table->count++] = kv_printable(text);
}

static int characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* 0 if the column has a heading alone. */
static int column_width(const kv_table *table, int column) {
    int width = 0, heading = characters(table->cells[column]);
    for (int i = table->columns + column; i < table->count; i += table->columns)
        if (characters(table->cells[i]) > width)
            width = characters(table->cells[i]);
    return width == 0 || width > heading ? width : heading;
}

static void print_row(const kv_table *table, int first, const int *widths, int gap) {
    for (int column = 0; column < table->columns; column++) {
        const char *cell = table->cells[first + column];
        if (widths[column] == 0)
            continue;
        if (*cell) {
            kv_print(KV_PLAIN, "%*s", gap, "");
            kv_print(first == 0 ? KV_DIM : kv_style_of(cell), "%s", cell);
            gap = 0;
        }
        gap += widths[column] - characters(cell) + 2;
    }
    kv_end_line();
}

void kv_table_print(kv_table *table, int indent) {
    int widths[KV_MAX_COLUMNS] = {0};
    for (int column = 0; column < table->columns; column++)
        widths[column] = column_width(table, column);
    if (table->count > table->columns)
        for (int first = 0; first < table->count; first += table->columns)
            print_row(table, first, widths, indent);
    for (int i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
}
