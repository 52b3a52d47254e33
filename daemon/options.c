#include "daemon/options.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/lines.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { TEXT, TEXTS, COUNT, BYTES, DAYS, SWITCH } value_type;

typedef struct {
    const char *name, *value_name;
    value_type type;
    size_t offset;
    const char *help;
    int64_t most; /* of a count */
} option;

#define AT(member) offsetof(kv_options, member)

static const option known[] = {
    {"listen", "HOST:PORT", TEXT, AT(listen),
     .help = "where to serve (127.0.0.1:7411); port 0 picks a free one. Any address but loopback "
             "needs --token-file"},
    {"db", "FILE", TEXT, AT(db),
     .help = "the database ($XDG_STATE_HOME/kevald/keval.db); uploads go in FILE.files"},
    {"config", "FILE", TEXT, AT(config),
     .help = "lines of \"flag-name = value\"; flags override them, or add to those that repeat"},
    {"plugin", "NAME=PATH[,ARGUMENT]", TEXTS, AT(plugins),
     .help = "offers a shared object as the backend NAME; repeats"},
    {"plugin-dir", "DIR", TEXTS, AT(plugin_folders), .help = "offers each NAME.so in DIR; repeats"},
    {"plugin-write", "PATH", TEXTS, AT(plugin_writable),
     .help = "lets plugins write this folder, file or device too; repeats"},
    {"plugin-network", "", SWITCH, AT(plugin_network), .help = "lets plugins use the network"},
    {"plugin-memory", "BYTES", BYTES, AT(plugin_memory),
     .help = "memory for each of a plugin's processes (half the machine's)"},
    {"plugin-unconfined", "", SWITCH, AT(plugin_unconfined),
     .help = "gives plugins all the rights of this user"},
    {"threads", "N", COUNT, AT(threads), "threads that compute at once (one per core)", 512},
    {"memory-limit", "BYTES", BYTES, AT(memory_limit),
     .help = "memory for all running jobs, such as 8G (half the machine's)"},
    {"host-name", "NAME", TEXT, AT(host_name), .help = "recorded with results (the machine's)"},
    {"target", "NAME", TEXT, AT(target),
     .help = "the hardware class that history compares within (the CPU model)"},
    {"token-file", "FILE", TEXT, AT(token_file),
     .help = "lines of \"read TOKEN\" or \"write TOKEN\"; every /v1 route then needs one"},
    {"tls-cert", "FILE", TEXT, AT(tls_cert),
     .help = "serves HTTPS with this PEM certificate chain"},
    {"tls-key", "FILE", TEXT, AT(tls_key), .help = "the certificate's unencrypted PEM key"},
    {"allow-origin", "ORIGIN", TEXTS, AT(origins),
     .help = "lets pages from there call the API, such as https://ci.example; repeats"},
    {"retain", "DAYS", DAYS, AT(retain_days),
     .help = "deletes older jobs and runs, but not their counts or cases (0: keeps all)"},
    {"upload-quota", "BYTES", BYTES, AT(upload_quota),
     .help = "disk for uploads and kept outputs (16G)"},
    {"upload-expiry", "SECONDS", COUNT, AT(upload_expiry_s),
     "how long a job awaits its uploads, and an open run its next job (86400)", INT32_MAX},
    {"max-connections", "N", COUNT, AT(max_connections),
     "open at once (8192, if the limit on open files allows)", 1000000},
    {"idle-timeout", "SECONDS", COUNT, AT(idle_timeout_s),
     "closes a connection that neither sends nor awaits anything (60)", 86400},
    {"exit-with-parent", "", SWITCH, AT(exit_with_parent),
     .help = "stops when the process that started it ends"},
    {"version", "", SWITCH, AT(version), .help = "prints the version"},
    {"help", "", SWITCH, AT(help), .help = "prints this"},
    {0}};

void kv_options_print_help(FILE *stream) {
    fputs(
        "Usage: kevald [OPTION]...\n"
        "Runs compute kernels, judges their output, and keeps the verdicts. It prints its address\n"
        "on stdout, logs to stderr, and stops on SIGTERM; unfinished jobs resume at the next "
        "start.\n"
        "\nOptions, with defaults in parentheses:\n",
        stream);
    for (const option *each = known; each->name; each++)
        fprintf(stream, "  --%s%s%s\n        %s\n", each->name, *each->value_name ? " " : "",
                each->value_name, each->help);
    fputs("\nTry: curl localhost:7411/v1/jobs -d '{\"op\":\"remainder\",\"shapes\":[[4096]]}'\n",
          stream);
}

static const option *find(const char *name, kv_error *error) {
    kv_suggestion suggestion = {.typed = name};
    for (const option *each = known; each->name; each++) {
        if (strcmp(each->name, name) == 0)
            return each;
        kv_suggestion_offer(&suggestion, each->name);
    }
    if (suggestion.nearest)
        kv_invalid(error, "", "unknown option \"%.64s\"; did you mean --%s?", name,
                   suggestion.nearest);
    else
        kv_invalid(error, "", "unknown option \"%.64s\"; --help lists them", name);
    return NULL;
}

/* K, M, G and T are powers of 1024, whether or not B or iB follows. 0 if it is no unit. */
static double unit_of(const char *suffix) {
    static const char prefixes[] = "KMGT";
    suffix += strspn(suffix, " ");
    const char *prefix = *suffix ? strchr(prefixes, toupper((unsigned char)*suffix)) : NULL;
    suffix += prefix != NULL;
    if (prefix && tolower((unsigned char)*suffix) == 'i')
        suffix++;
    if (*suffix && strcasecmp(suffix, "B") != 0)
        return 0;
    return prefix ? ldexp(1, 10 * (int)(prefix - prefixes + 1)) : 1;
}

static bool set_number(const option *which, void *field, const char *text, kv_error *error) {
    char *end;
    double value = strtod(text, &end);
    if (which->type == BYTES) {
        value *= unit_of(end);
        if (!(value >= 1 && value <= 0x1p60))
            return kv_invalid(error, "", "--%s takes a size, such as 1048576 or 8G, not \"%s\"",
                              which->name, text);
    } else if (which->type == DAYS) {
        if (end == text || *end || !(value >= 0 && value <= 1e6))
            return kv_invalid(error, "", "--%s takes a number of days, not \"%s\"", which->name,
                              text);
        *(double *)field = value;
        return true;
    } else if (*end || !(value >= 1 && value <= which->most) || value != floor(value)) {
        return kv_invalid(error, "", "--%s takes a whole number from 1 to %" PRId64 ", not \"%s\"",
                          which->name, which->most, text);
    }
    *(int64_t *)field = (int64_t)value;
    return true;
}

static bool set(kv_options *options, const option *which, const char *value, kv_error *error) {
    void *field = (char *)options + which->offset;
    if (which->type == SWITCH) {
        *(bool *)field = !value || strcasecmp(value, "true") == 0;
        return !value || *(bool *)field || strcasecmp(value, "false") == 0 ||
               kv_invalid(error, "", "--%s is true or false", which->name);
    }
    if (!value || !*value)
        return kv_invalid(error, "", "--%s needs a value: %s", which->name, which->value_name);
    if (which->type == TEXT) {
        free(*(char **)field);
        *(char **)field = kv_duplicate(value);
    } else if (which->type == TEXTS) {
        kv_texts *texts = field;
        texts->items = kv_reallocate(texts->items, texts->count + 1, sizeof *texts->items);
        texts->items[texts->count++] = kv_duplicate(value);
    } else {
        return set_number(which, field, value, error);
    }
    return true;
}

/* In quotes, or up to a comment. */
static char *trim_value(char *value) {
    char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    char *end = quote ? quote : strchr(value, '#');
    while (!quote && end && (end == value || !isblank((unsigned char)end[-1])))
        end = strchr(end + 1, '#');
    if (!end)
        return value;
    while (!quote && end > value && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return value + (quote != NULL);
}

static bool set_from_line(void *options, char *line, kv_error *error) {
    char *name = line + strspn(line, "-");
    char *value = name + strcspn(name, " \t=");
    size_t separator = strspn(value, " \t=");
    *value = '\0';
    for (char *c = name; *c; c++)
        *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
    const option *which = find(name, error);
    if (which && which->offset == AT(config))
        return kv_invalid(error, "", "one configuration file can't name another");
    return which && set(options, which, separator ? trim_value(value + separator) : NULL, error);
}

static bool set_from_flags(kv_options *options, int count, char **arguments, kv_error *error) {
    for (int i = 1; i < count; i++) {
        const char *flag = strcmp(arguments[i], "-h") == 0 ? "--help" : arguments[i];
        if (strncmp(flag, "--", 2) != 0)
            return kv_invalid(error, "", "\"%.64s\" isn't an option; see --help", flag);
        char name[80];
        const char *equals = strchr(flag, '=');
        snprintf(name, sizeof name, "%.*s", (int)strcspn(flag + 2, "="), flag + 2);
        const option *which = find(name, error);
        if (!which)
            return false;
        bool takes_next = !equals && which->type != SWITCH && i + 1 < count;
        if (!set(options, which, equals ? equals + 1 : takes_next ? arguments[++i] : NULL, error))
            return false;
    }
    return true;
}

bool kv_options_read(kv_options *options, int count, char **arguments, kv_error *error) {
    kv_options flags = {0};
    bool ok = set_from_flags(&flags, count, arguments, error) &&
              (!flags.config || kv_lines_read(flags.config, set_from_line, options, error)) &&
              set_from_flags(options, count, arguments, error);
    kv_options_free(&flags);
    return ok;
}

void kv_options_free(kv_options *options) {
    for (const option *each = known; each->name; each++) {
        void *field = (char *)options + each->offset;
        kv_texts *texts = each->type == TEXTS ? field : NULL;
        for (size_t i = 0; texts && i < texts->count; i++)
            free(texts->items[i]);
        if (texts)
            free(texts->items);
        if (each->type == TEXT)
            free(*(char **)field);
    }
}
