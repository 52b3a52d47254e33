/* Options as the fields of a job or a suite. Values go as typed: the daemon reads and checks them.
 */
#pragma once

#include "clients/cli/session.h"

/* Sets the fields that options give, in place of any that `spec` has. --dtype is the caller's. */
void kv_spec_apply(json_t *spec, const kv_session *session);

/* A new spec with an op, which may be NULL, and any --definition. */
json_t *kv_spec_of_op(const char *op, const kv_arguments *arguments);

/* Whether its op is a custom one that has no definition. */
bool kv_needs_golden(const json_t *spec);

/* The tensor object of that number, which is added if need be. */
json_t *kv_spec_input(json_t *spec, size_t k);
json_t *kv_spec_output(json_t *spec, size_t j);

/* For a command that takes a single --dtype. */
void kv_spec_set_dtype(json_t *spec, const kv_arguments *arguments);

/* From "2,4", "2x4", "[2, 4]" or "(2,)"; "" and "[]" are 0-d. */
json_t *kv_parse_shape(const char *text);

/* An op's entry in the catalogue, by any spelling of its name. */
json_t *kv_describe_op(kv_server *server, const char *name);

/* Adds each --label to the object's "labels". */
void kv_set_labels(json_t *object, const kv_arguments *arguments);
