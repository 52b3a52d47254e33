/* What the views of `keval history` share, and those that are more than a list. */
#pragma once

#include "clients/cli/report.h"

/* Adds the options that filter a list to a path, all but --since. */
void kv_add_filters(char **path, const kv_arguments *arguments);

/* Adds those of these options that were given. The names end with NULL. */
void kv_add_options(char **path, const kv_arguments *arguments, const char *const *names);

/* Fills a table's next cell from an item. `field` is a path such as "spec.op", or one of the
 * made-up fields in cells.c. */
void kv_add_cell(kv_table *table, const json_t *item, const char *field);

/* The fields end with NULL. */
void kv_print_items(const json_t *items, const char *headings, const char *const *fields,
                    int indent);

/* The hosts of each target, one to a row. */
void kv_print_hosts(const json_t *targets, int indent);

void kv_print_slowdowns(const json_t *items, int indent);

/* Of waivers, retirements or acceptances. */
void kv_print_rulings(const json_t *items, int indent);

kv_exit kv_show_changes(kv_server *server, const kv_arguments *arguments);
void kv_print_morning(const json_t *morning);
