#include "daemon/wire/writer.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <stdio.h>
#include <string.h>

static __attribute__((noinline)) void grow(kv_writer *out, size_t size) {
    if (!out->text && size < sizeof out->start) {
        out->text = out->start;
        out->capacity = sizeof out->start;
        return;
    }
    bool moves = out->text == out->start;
    out->capacity = 2 * (out->used + size);
    out->text = kv_reallocate(moves ? NULL : out->text, out->capacity, 1);
    if (moves)
        memcpy(out->text, out->start, out->used);
}

static void put(kv_writer *out, const char *text, size_t size) {
    if (out->used + size >= out->capacity)
        grow(out, size);
    memcpy(out->text + out->used, text, size);
    out->used += size;
}

char *kv_writer_finish(kv_writer *out) {
    put(out, "", 1);
    return out->text == out->start ? kv_duplicate(out->start)
                                   : kv_reallocate(out->text, out->used, 1);
}

char *kv_writer_finish_line(kv_writer *out) {
    put(out, "\n", 1);
    return kv_writer_finish(out);
}

static void put_escape(kv_writer *out, char byte) {
    char escape[8] = {'\\', byte == '\n' ? 'n' : byte};
    if (byte < ' ' && byte != '\n')
        snprintf(escape, sizeof escape, "\\u%04x", byte);
    put(out, escape, strlen(escape));
}

/* Whether it is all ASCII. */
static bool put_string(kv_writer *out, const char *text) {
    unsigned char seen = 0;
    put(out, "\"", 1);
    for (const char *end = text;; end++) {
        unsigned char byte = (unsigned char)*end;
        seen |= byte;
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        put(out, text, (size_t)(end - text));
        if (!byte)
            break;
        put_escape(out, *end);
        text = end + 1;
    }
    put(out, "\"", 1);
    return seen < 0x80;
}

static bool expects_value(const kv_writer *out) {
    char last = out->used ? out->text[out->used - 1] : ':';
    return last == '{' || last == '[' || last == ':';
}

static void begin_value(kv_writer *out, const char *key) {
    if (!expects_value(out))
        put(out, ",", 1);
    if (key) {
        put(out, "\"", 1);
        put(out, key, strlen(key));
        put(out, "\":", 2);
    }
}

void kv_write_verbatim(kv_writer *out, const char *key, const char *json) {
    begin_value(out, key);
    put(out, json, strlen(json));
}

void kv_begin_list(kv_writer *out, const char *key) {
    kv_write_verbatim(out, key, "[");
}

void kv_end_list(kv_writer *out) {
    put(out, "]", 1);
}

size_t kv_begin_object(kv_writer *out, const char *key) {
    size_t place = out->used;
    kv_write_verbatim(out, key, "{");
    return place;
}

void kv_end_object(kv_writer *out) {
    put(out, "}", 1);
}

bool kv_end_or_omit_object(kv_writer *out, size_t place) {
    bool stays = !expects_value(out);
    if (stays)
        kv_end_object(out);
    else
        out->used = place;
    return stays;
}

void kv_write_text(kv_writer *out, const char *key, const char *bytes) {
    if (!bytes) {
        kv_write_verbatim(out, key, "null");
        return;
    }
    begin_value(out, key);
    size_t place = out->used;
    if (put_string(out, bytes))
        return;
    json_t *mended = kv_json_text(bytes);
    out->used = place;
    put_string(out, json_string_value(mended));
    json_decref(mended);
}

void kv_write_known(kv_writer *out, const char *key, const char *bytes) {
    if (bytes && *bytes)
        kv_write_text(out, key, bytes);
}

void kv_write_flag(kv_writer *out, const char *key, bool flag) {
    kv_write_verbatim(out, key, flag ? "true" : "false");
}

void kv_write_names(kv_writer *out, const char *key, unsigned set, const char *const *names,
                    int count) {
    kv_begin_list(out, key);
    for (int i = 0; i < count; i++)
        if (set >> i & 1)
            kv_write_text(out, NULL, names[i]);
    kv_end_list(out);
}

void kv_write_time(kv_writer *out, const char *key, int64_t epoch_ms) {
    kv_write_text(out, key, epoch_ms ? kv_time_format(epoch_ms).text : NULL);
}

static void write_container(kv_writer *out, const char *key, const json_t *json) {
    const char *name;
    json_t *member;
    kv_write_verbatim(out, key, json_is_array(json) ? "[" : "{");
    for (size_t i = 0; i < json_array_size(json); i++)
        kv_write_json(out, NULL, json_array_get(json, i));
    json_object_foreach((json_t *)json, name, member) {
        kv_write_text(out, NULL, name);
        put(out, ":", 1);
        kv_write_json(out, NULL, member);
    }
    put(out, json_is_array(json) ? "]" : "}", 1);
}

void kv_write_json(kv_writer *out, const char *key, const json_t *json) {
    char text[24] = "";
    if (json_is_array(json) || json_is_object(json))
        write_container(out, key, json);
    else if (json_is_string(json))
        kv_write_text(out, key, json_string_value(json));
    else if (json_is_real(json))
        kv_write_real(out, key, json_real_value(json));
    else if (json && json_dumpb(json, text, sizeof text - 1, JSON_ENCODE_ANY))
        kv_write_verbatim(out, key, text);
}

char *kv_json_dump(const json_t *json) {
    kv_writer out = {0};
    kv_write_json(&out, NULL, json);
    return kv_writer_finish(&out);
}
