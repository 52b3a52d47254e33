#include "clients/cli/terminal.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_SIZE = 8192, BAR_WIDTH = 20 };

static bool progress_shown;

static bool is_terminal(int descriptor) {
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && is_terminal(STDOUT_FILENO);
}

kv_style kv_style_of(const char *word) {
    static const struct {
        const char *word;
        kv_style style;
    } styles[] = {{"pass", KV_GOOD},          {"passing", KV_GOOD},
                  {"fixed", KV_GOOD},         {"fail", KV_BAD},
                  {"failing", KV_BAD},        {"xpass", KV_BAD},
                  {"regressed", KV_BAD},      {"error", KV_DOUBTFUL},
                  {"flaky", KV_DOUBTFUL},     {"intermittent", KV_DOUBTFUL},
                  {"cancelled", KV_DOUBTFUL}, {"incomplete", KV_DOUBTFUL},
                  {"silent", KV_DOUBTFUL},    {"no_verdicts", KV_DOUBTFUL},
                  {"expired", KV_DOUBTFUL},   {"waived", KV_DIM},
                  {"skip", KV_DIM},           {"skipped", KV_DIM}};
    for (size_t i = 0; i < sizeof styles / sizeof *styles; i++)
        if (strcmp(word, styles[i].word) == 0)
            return styles[i].style;
    return KV_PLAIN;
}

/* The length of the UTF-8 character at `at`, or 0 if it is malformed, a control character or one
 * that reorders the text around it. */
static int harmless_length(const unsigned char *at) {
    if (*at < 0x80)
        return *at >= ' ' && *at != 0x7f;
    int length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    unsigned code = *at & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return *at < 0xc2 || *at > 0xf4 || code < 0xa0 || reorders ? 0 : length;
}

/* Bytes in `also` are spelt out as well. */
static char *spell_out(const char *text, const char *also) {
    char *safe = kv_allocate(strlen(text) + 1, sizeof "\\xff" - 1), *end = safe;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = strchr(also, *at) ? 0 : harmless_length(at);
        if (length == 0)
            end += sprintf(end, "\\x%02x", *at++);
        else
            end = mempcpy(end, at, length);
        at += length;
    }
    return safe;
}

char *kv_printable(const char *text) {
    return spell_out(text, "");
}

static char *format_printable(const char *format, va_list arguments) {
    char text[LINE_SIZE] = "";
    kv_text_append_list(text, sizeof text, format, arguments);
    return kv_printable(text);
}

static void print_styled(kv_style style, const char *format, va_list arguments) {
    static const char *const codes[] = {
        [KV_BOLD] = "1", [KV_DIM] = "2", [KV_GOOD] = "32", [KV_BAD] = "1;31", [KV_DOUBTFUL] = "33"};
    kv_progress_clear();
    char *text = format_printable(format, arguments);
    if (style != KV_PLAIN && wants_colour())
        printf("\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, stdout);
    free(text);
}

void kv_print(kv_style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_styled(style, format, arguments);
    va_end(arguments);
}

void kv_end_line(void) {
    kv_progress_clear();
    putchar('\n');
    fflush(stdout);
}

void kv_print_field(const char *label, const char *format, ...) {
    kv_print(KV_DIM, "  %-9s ", label);
    va_list arguments;
    va_start(arguments, format);
    print_styled(KV_PLAIN, format, arguments);
    va_end(arguments);
    kv_end_line();
}

void kv_print_lines(const char *label, const char *text) {
    for (; *text; label = "") {
        int length = (int)strcspn(text, "\r\n");
        kv_print_field(label, "%.*s", length, text);
        text += length + strspn(text + length, "\r\n");
    }
}

void kv_print_csv_line(const char *line) {
    struct stat output;
    if (fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode)) {
        fputs(line, stdout);
        return;
    }
    bool keeps_returns = !isatty(STDOUT_FILENO);
    while (*line) {
        int length = harmless_length((const unsigned char *)line);
        if (length == 0 &&
            (strchr("\t\n", *line) || (*line == '\r' && (keeps_returns || line[1] == '\n'))))
            length = 1;
        if (length == 0)
            printf("\\x%02x", (unsigned char)*line++);
        fwrite(line, 1, (size_t)length, stdout);
        line += length;
    }
}

void kv_note(const char *format, ...) {
    kv_progress_clear();
    va_list arguments;
    va_start(arguments, format);
    char *text = format_printable(format, arguments);
    va_end(arguments);
    fprintf(stderr, "keval: %s\n", text);
    free(text);
}

void kv_progress_show(double fraction, const char *format, ...) {
    if (!is_terminal(STDERR_FILENO))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = format_printable(format, arguments);
    va_end(arguments);

    /* A line that wrapped couldn't be replaced. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    char line[256] = "[";
    size_t width = window.ws_col > 8 && window.ws_col < sizeof line ? window.ws_col : 80;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i + 1 <= fraction * BAR_WIDTH ? '#' : '.';
    kv_text_append(line, width, "%s] %3.0f%% %s", bar, fraction * 100, text);
    fprintf(stderr, "\r%s\033[K", line);
    progress_shown = true;
    free(text);
}

void kv_progress_clear(void) {
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static void single_quote(FILE *stream, const char *word) {
    fputc('\'', stream);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", stream);
        else
            fputc(*word, stream);
    fputc('\'', stream);
}

void kv_shell_quote(FILE *stream, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*word && word[strspn(word, plain)] == '\0') {
        fputs(word, stream);
        return;
    }
    char *printable = kv_printable(word), *escaped = spell_out(word, "'\\");
    if (strcmp(printable, word) == 0)
        single_quote(stream, word);
    else
        fprintf(stream, "$'%s'", escaped);
    free(printable);
    free(escaped);
}
