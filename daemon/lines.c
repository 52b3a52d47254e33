#include "daemon/lines.h"

#include "daemon/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 20 };

char *kv_text_file_read(const char *path, kv_error *error) {
    char *bytes = kv_allocate(MOST_BYTES + 2, 1), *text = NULL;
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, MOST_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        kv_invalid(error, "", "can't read %s: %s", path, strerror(errno));
    else if (size > MOST_BYTES)
        kv_invalid(error, "", "%s is larger than %d bytes", path, MOST_BYTES);
    else if (strlen(bytes) != size)
        kv_invalid(error, "", "%s isn't UTF-8 text: it holds NUL bytes, as UTF-16 does", path);
    else
        text = kv_duplicate(bytes + (strncmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
    if (file)
        fclose(file);
    free(bytes);
    return text;
}

static char *trim(char *line) {
    char *end = line + strlen(line);
    while (end > line && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return line + strspn(line, " \t");
}

bool kv_lines_read(const char *path, kv_line_visitor *visit, void *context, kv_error *error) {
    char *text = kv_text_file_read(path, error), *rest = text;
    bool ok = text;
    for (int number = 1; ok && rest; number++) {
        char *line = trim(strsep(&rest, "\n"));
        if (*line && *line != '#' && !visit(context, line, error))
            ok = kv_invalid(error, "", "%s, line %d: %s", path, number, error->detail);
    }
    free(text);
    return ok;
}
