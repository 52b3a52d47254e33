#include "daemon/base/log.h"

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

#include <ctype.h>
#include <stdio.h>

void kv_log(const char *format, ...) {
    char line[1024] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++) /* users' text must not forge a line or drive a terminal */
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    fprintf(stderr, "%s %s\n", kv_time_format(kv_now_ms()).text, line);
}
