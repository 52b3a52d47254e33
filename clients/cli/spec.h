/* Options as the fields of a job or a suite. Values go as typed: the daemon reads and checks them.
 */
#pragma once

#include "clients/cli/session.h"

/* Sets the fields that options give, in place of any that `spec` has. --dtype is the caller's. */
void kv_spec_apply(json_t *spec, const kv_session *session);

/* Sets `field` to the option's text, if it was given. */
void kv_set_from_option(json_t *object, const char *field, const kv_arguments *arguments,
                        const char *option);

/* The same for a command that takes a single --dtype. */
void kv_spec_set_dtype(json_t *spec, const kv_arguments *arguments);

/* From "2,4", "2x4", "[2, 4]" or "(2,)"; "" and "[]" are 0-d. */
json_t *kv_parse_shape(const char *text);

/* An op's entry in the catalogue, by any spelling of its name. */
json_t *kv_describe_op(kv_server *server, const char *name);

/* Adds each --label to the object's "labels". */
void kv_set_labels(json_t *object, const kv_arguments *arguments);
