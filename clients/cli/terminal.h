/* All that keval prints goes through here, so that no name, label or log can drive the terminal.
 * Colour and progress appear on a terminal only. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef enum { KV_PLAIN, KV_BOLD, KV_DIM, KV_GOOD, KV_BAD, KV_DOUBTFUL } kv_style;

/* The style of a verdict, a check's outcome or a case's status. */
kv_style kv_style_of(const char *word);

/* A new string in which control characters, newlines too, are spelt out. */
char *kv_printable(const char *text);

/* Part of a line on stdout. */
void kv_print(kv_style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
void kv_end_line(void);

/* A whole line of a report: an indented label, then its text. */
void kv_print_field(const char *label, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each line of a text, the first under the label. */
void kv_print_lines(const char *label, const char *text);

/* A line of CSV, with its ending. Only a file gets its control characters as they are, since a pipe
 * often ends at a terminal. */
void kv_print_csv_line(const char *line);

/* A line on stderr. */
void kv_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A bar on stderr, which the next output replaces. */
void kv_progress_show(double fraction, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void kv_progress_clear(void);

/* Writes a word that a shell reads back unchanged. */
void kv_shell_quote(FILE *stream, const char *word);
