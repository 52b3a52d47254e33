/* Prometheus's text format. */
#pragma once

#include <stdio.h>

void kv_metrics_describe(FILE *out, const char *name, const char *type, const char *help);

/* `labels` has a name and then a value for each label, and ends with NULL. */
void kv_metrics_sample(FILE *out, const char *name, const char *const *labels, double value);
