/* JSON text, written in order and on one line. Every job has a document, and building it as a tree
 * first costs more than judging a small one. Besides, jansson has one precision for a whole
 * document, so it can't print each number's shortest form.
 *
 * Each value has a `key` in an object, and NULL in its place elsewhere. A key isn't escaped, so
 * users' own go through kv_write_json. */
#pragma once

#include "daemon/wire/json.h"

/* Start from all zeros, and don't move it afterwards. */
typedef struct {
    char *text;
    size_t used, capacity;
    char start[2048]; /* holds the text while it fits, as most do */
} kv_writer;

/* The text, for the caller to free. */
char *kv_writer_finish(kv_writer *out);

/* The same, with a line break at its end. */
char *kv_writer_finish_line(kv_writer *out);

void kv_begin_list(kv_writer *out, const char *key);
void kv_end_list(kv_writer *out);

/* Gives the object's place, for kv_end_or_omit_object, which takes it back if it has no members and
 * says whether it stays. */
size_t kv_begin_object(kv_writer *out, const char *key);
void kv_end_object(kv_writer *out);
bool kv_end_or_omit_object(kv_writer *out, size_t place);

/* A string from any bytes, as kv_json_text makes it; or null for NULL. */
void kv_write_text(kv_writer *out, const char *key, const char *bytes);

/* The same, but nothing for NULL or "". */
void kv_write_known(kv_writer *out, const char *key, const char *bytes);

void kv_write_flag(kv_writer *out, const char *key, bool flag);

/* A number or, where one would be invalid or lose digits in a double, a string. */
void kv_write_real(kv_writer *out, const char *key, double value);
void kv_write_integer(kv_writer *out, const char *key, int64_t value);
void kv_write_unsigned(kv_writer *out, const char *key, uint64_t value);
void kv_write_number(kv_writer *out, const char *key, kv_number number);

/* To six digits. */
void kv_write_rounded(kv_writer *out, const char *key, double value);

void kv_write_numbers(kv_writer *out, const char *key, const kv_number *numbers, int64_t count);
void kv_write_integers(kv_writer *out, const char *key, const int64_t *integers, int count);
void kv_write_shape(kv_writer *out, const char *key, const kv_shape *shape);

/* The names whose bits are in the set. */
void kv_write_names(kv_writer *out, const char *key, unsigned set, const char *const *names,
                    int count);

/* RFC 3339, or null for 0. */
void kv_write_time(kv_writer *out, const char *key, int64_t epoch_ms);

/* Text that is JSON already. */
void kv_write_verbatim(kv_writer *out, const char *key, const char *json);

/* Nothing for NULL. */
void kv_write_json(kv_writer *out, const char *key, const json_t *json);
