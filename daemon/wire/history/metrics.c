#include "daemon/wire/history/metrics.h"

#include <string.h>

void kv_metrics_describe(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_label(FILE *out, const char *name, const char *value) {
    fprintf(out, "%s=\"", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

void kv_metrics_sample(FILE *out, const char *name, const char *const *labels, double value) {
    fputs(name, out);
    for (const char *const *label = labels; *label; label += 2) {
        fputc(label == labels ? '{' : ',', out);
        write_label(out, label[0], label[1]);
    }
    fprintf(out, "%s %.15g\n", *labels ? "}" : "", value);
}
