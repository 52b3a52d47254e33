/* waive, retire and accept: what people decide about failures, cases, hosts and slowdowns. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/views.h"
#include "clients/cli/spec.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <stdlib.h>

static json_t *terms_of(const kv_arguments *arguments) {
    static const char *const names[] = {"case", "op",     "dtype", "backend", "target",
                                        "host", "reason", "link",  "expires"};
    json_t *terms = json_object();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (kv_option(arguments, names[i]))
            json_object_set_new(terms, names[i], kv_typed_string(kv_option(arguments, names[i])));
    kv_set_from_option(terms, "first_slow", arguments, "first-slow");
    kv_set_labels(terms, arguments);
    return terms;
}

static const char *id_option(const kv_arguments *arguments, const char *name) {
    const char *id = kv_option(arguments, name);
    if (id && !kv_is_id(id))
        kv_die("--%s needs an id, not \"%s\"", name, id);
    return id;
}

static char *path_of(const kv_arguments *arguments, const char *route, const json_t *terms) {
    const char *withdrawn = id_option(arguments, "withdraw"),
               *renewed = id_option(arguments, "renew");
    if (withdrawn && (renewed || json_object_size(terms)))
        kv_die("--withdraw goes alone, as the id says which one is meant");
    if (renewed && (!kv_at(terms, "expires") || json_object_size(terms) > 1))
        kv_die("--renew takes --expires alone; for another scope or reason, make a new waiver");
    if (withdrawn)
        return kv_format("%s/%s/withdraw", route, withdrawn);
    if (renewed)
        return kv_format("%s/%s/renew", route, renewed);
    if (!kv_at(terms, "reason"))
        kv_die("say why with --reason; see keval %s --help", arguments->command->name);
    return kv_duplicate(route);
}

static void print_ruling(json_t *ruling) {
    json_t *items = json_pack("[O]", ruling);
    kv_print_rulings(items, 0);
    json_decref(items);
    if (kv_text_is(ruling, "state", "active") && kv_at(ruling, "cases") &&
        kv_integer_at(ruling, "cases") == 0)
        kv_note("no failure rests on it now: none is in its scope, or a longer waiver covers them");
}

static kv_exit rule(const kv_arguments *arguments, const char *route) {
    json_t *terms = terms_of(arguments);
    char *path = path_of(arguments, route, terms);
    kv_session session = kv_session_to_read(arguments);
    json_t *ruling =
        kv_ask(session.server, (kv_call){.method = "POST", .path = path, .json = terms});
    if (kv_option(arguments, "json"))
        kv_print_json(ruling);
    else
        print_ruling(ruling);
    json_decref(ruling);
    json_decref(terms);
    free(path);
    kv_session_close(&session);
    return KV_EXIT_PASS;
}

kv_exit kv_command_waive(const kv_arguments *arguments) {
    return rule(arguments, "/v1/waivers");
}

kv_exit kv_command_retire(const kv_arguments *arguments) {
    return rule(arguments, "/v1/retirements");
}

kv_exit kv_command_accept(const kv_arguments *arguments) {
    return rule(arguments, "/v1/acceptances");
}
