/* The operator's text files. */
#pragma once

#include "daemon/base/error.h"

/* The whole of a file of at most a mebibyte, without a BOM, as a new string. */
char *kv_text_file_read(const char *path, kv_error *error);

/* Visits each line, trimmed, that isn't empty or a # comment. An error gains the path and the
 * line's number. */
typedef bool kv_line_visitor(void *context, char *line, kv_error *error);
bool kv_lines_read(const char *path, kv_line_visitor *visit, void *context, kv_error *error);
