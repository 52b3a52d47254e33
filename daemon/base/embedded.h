/* Files compiled into the program by embed.sh. A table ends with a NULL name. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *text; /* followed by a NUL */
    size_t size;
} kv_embedded_file;
