#include "daemon/base/memory.h"
#include "daemon/machine.h"
#include "daemon/service.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

enum { EXIT_CANNOT_START = 1, EXIT_USAGE = 2 };

/* Else jansson would quietly leave out of a document what it had no memory for. */
static void *allocate_json(size_t size) {
    return kv_required(malloc(size));
}

static int run(const kv_options *options, kv_error *error) {
    if (options->help) {
        kv_options_print_help(stdout);
    } else if (options->version) {
        puts("kevald " PACKAGE_VERSION);
    } else if (!kv_serve(options, error)) {
        return error->kind == KV_INVALID ? EXIT_USAGE : EXIT_CANNOT_START;
    }
    return EXIT_SUCCESS;
}

int main(int count, char **arguments) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is a full disk like any other */
    json_set_alloc_funcs(allocate_json, free);
    json_object_seed(0);

    kv_error error;
    kv_options options = kv_machine_defaults();
    int status =
        kv_options_read(&options, count, arguments, &error) ? run(&options, &error) : EXIT_USAGE;
    if (status != EXIT_SUCCESS)
        fprintf(stderr, "kevald: %s\n", error.detail);
    kv_options_free(&options);
    return status;
}
