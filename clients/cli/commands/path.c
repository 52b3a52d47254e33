/* keval path: where this installation keeps the files that come with it. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/files.h"

#include <stdlib.h>
#include <string.h>

/* From keval's own folder, which is bin/ under a prefix, or build/ in a checkout. */
static const struct {
    const char *name, *installed, *in_checkout;
} places[] = {{"include", "../include", "../kernels/abi"},
              {"suites", "../share/kevald/suites", "../deploy/suites"},
              {"plugins", "../share/kevald/examples", "../kernels/plugins"},
              {"manual", "../share/doc/kevald/docs", "../docs"}};

kv_exit kv_command_path(const kv_arguments *arguments) {
    const char *name = arguments->operands[0];
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (strcmp(places[i].name, name) != 0)
            continue;
        char *path = kv_find_beside(places[i].installed);
        path = path ? path : kv_find_beside(places[i].in_checkout);
        if (!path)
            kv_die("there is no %s from keval's own folder", places[i].installed);
        puts(path);
        free(path);
        return KV_EXIT_PASS;
    }
    kv_die("there is no folder \"%s\"; see keval path --help", name);
}
