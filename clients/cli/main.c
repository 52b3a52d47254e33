/* keval: kevald from the command line. */
#include "clients/cli/commands/commands.h"
#include "daemon/base/text.h"

#include <curl/curl.h>
#include <limits.h>
#include <string.h>

enum {
    READING = KV_FOR_SERVER | KV_FOR_LOCAL | KV_FOR_JSON,
    JUDGING = READING | KV_FOR_JUDGING | KV_FOR_MACHINE,
    CALLING = JUDGING | KV_FOR_KERNEL | KV_FOR_EXEC | KV_FOR_OFFER,
    DESCRIBING = KV_FOR_DEFINITION | KV_FOR_CASE,
    RECORDING = KV_FOR_RESULTS | KV_FOR_RETRY,
    RERUNNING = CALLING | KV_FOR_DEFINITION | KV_FINDS_JOBS
};

static const kv_command commands[] = {
    {"check", "OP...", 0, INT_MAX, CALLING | DESCRIBING | KV_FOR_PLAN | RECORDING | KV_FOR_FLAKES,
     kv_command_check, "hunt for faults in a kernel, on every dtype that it offers",
     "Runs each op's probe plan on every dtype that the kernel offers, and shows the\n"
     "smallest case that fails. '*' stands for every op.\n\n"
     "  keval check remainder --plugin ./mine.so\n"
     "  keval check exp --dtype fp32,fp16 --plugin cl=opencl.so,kernels.cl\n"
     "  keval check softmax --bounds n:max=4096 --layouts contiguous --plugin ./my.so\n"
     "  keval check --definition norm_gate.json --exec './on_board.sh {dir}'\n\n"
     "With --exec, {dir} holds job.json and input0.bin, input1.bin...; the command\n"
     "writes output.bin there, and output1.bin... for further outputs, or exits with\n"
     "77 for a case that it doesn't offer.\n"},
    {"bench", "OP|FILE|JSON|-", 0, 1, JUDGING | KV_FOR_KERNEL | DESCRIBING | KV_FOR_BENCH,
     kv_command_bench, "time a kernel that is right, alone or against another",
     "Times one case on fresh inputs and cold caches, and judges some of the timed\n"
     "outputs. A kernel that is wrong has no time. Intervals have 99% confidence.\n\n"
     "  keval bench exp --shape 1000000 --plugin ./mine.so --baseline builtin\n"
     "  keval bench matmul --shape 256,256 --plugin new=./b.so --plugin old=./a.so \\\n"
     "      --backend new --baseline old\n"},
    {"compare", "--output FILE", 0, 0, JUDGING | KV_FOR_FILES | DESCRIBING | RECORDING,
     kv_command_compare, "judge an output file against the reference or a golden file",
     "Judges files that a test has written. Headerless little-endian files need\n"
     "--shape and --dtype; .npy, .npz and safetensors files need neither. FILE:NAME\n"
     "chooses one of several tensors, and a file of one element is a scalar.\n\n"
     "  keval compare --op heaviside --dtype bf16 --shape 2,4 \\\n"
     "      --input x.bin --input v.bin --output y.bin\n"
     "  keval compare --op custom:rope --golden case.npz:golden --output y.npy\n"},
    {"submit", "OP|FILE|JSON|-", 0, 1, CALLING | DESCRIBING | KV_FOR_PLAN | KV_FOR_SUBMIT,
     kv_command_submit, "judge one job",
     "Judges one job: a case if it has shapes, else the op's probe plan on one dtype.\n"
     "Options take the place of the job's own fields.\n\n"
     "  keval submit remainder --shape 20,320,15 --dtype fp32 --seed 1\n"
     "  keval submit job.json --backend builtin:scalar\n"},
    {"run", "SUITE", 1, 1, CALLING | KV_FOR_RUN | RECORDING | KV_FOR_FLAKES, kv_command_run,
     "run a suite, or one shard of it",
     "Runs a suite from a JSON file. Options take the place of the suite's defaults.\n"
     "An entry may name its inputs, golden and output in \"files\". If --push fails,\n"
     "the results stay in a file for keval push.\n\n"
     "  keval run smoke.json --plugin ./mine.so --junit report.xml\n"
     "  keval run board.json --exec './on_board.sh {dir}' --retry-failed 2\n"
     "  keval run nightly.json --local --shard 3/40 --run-key 2026-01-31 \\\n"
     "      --push https://central:7411\n"},
    {"replay", "ID|FILE|JSON|-", 1, 1, RERUNNING, kv_command_replay,
     "run a job again, on the same inputs",
     "Runs a job again: a stored one by its id, a result saved with --json, or a spec.\n"
     "With --plugin, an id is fetched from the server and judged here.\n\n"
     "  keval replay ID --plugin ./fixed.so\n"},
    {"shrink", "ID|FILE|JSON|-", 1, 1, RERUNNING, kv_command_shrink,
     "reduce a failing job to a small case",
     "Takes a failing job as replay does, and looks for the fewest elements and the\n"
     "plainest layout that fail the same check.\n\n"
     "  keval shrink failure.json --exec './on_board.sh {dir}'\n"},
    {"show", "ID", 1, 1, READING | KV_FOR_SHOW, kv_command_show, "show a job or a run",
     "Shows a stored job or run, and exits as its verdict calls for.\n"},
    {"history", "[VIEW [RUN]]", 0, 2, READING | KV_FOR_HISTORY, kv_command_history,
     "show what is broken, what changed, and past results",
     "Shows what the daemon has stored. The views are:\n\n"
     "  morning      what is newly broken, since which build, and who didn't report\n"
     "  changes      a run, by default the latest that matches, against earlier ones\n"
     "  cases        each case's status, and the hosts that fail it\n"
     "  targets      each target's hosts, and when they last reported\n"
     "  slowdowns    the cases that have become slower, and since which build\n"
     "  jobs, runs, waivers, retirements, acceptances\n"
     "               lists, newest first; jobs is the default\n"
     "  counts       verdicts, in groups\n\n"
     "  keval history --verdict fail --since -3d\n"
     "  keval history cases --status failing,flaky --unwaived\n"
     "  keval history counts --group-by target --bucket day\n"
     "  keval history changes --name nightly --gate\n\n"
     "--gate also judges the other matching runs with that run's key. It exits with 1\n"
     "on a new failure that isn't waived, or else with 2 if a run is incomplete.\n"},
    {"waive", "", 0, 0, READING | KV_FOR_RULING | KV_FOR_WAIVER, kv_command_waive,
     "accept known failures until a date",
     "Waives the failures that match all of the scope's options. They stay listed, but\n"
     "neither alert nor shut the gate. keval history waivers lists the waivers.\n\n"
     "  keval waive --op exp --label driver=550 --reason 'vendor bug' --expires 30d\n"
     "  keval waive --renew ID --expires 2027-03-31\n"},
    {"retire", "", 0, 0, READING | KV_FOR_RULING | KV_FOR_RETIREMENT, kv_command_retire,
     "stop counting a removed case or host",
     "Retires a --case that left the suite, or a --host that left the farm. Nothing is\n"
     "deleted, and it is back if it runs again.\n\n"
     "  keval retire --host board7 --reason 'sent for repair'\n"},
    {"accept", "", 0, 0, READING | KV_FOR_RULING | KV_FOR_ACCEPTANCE, kv_command_accept,
     "take a slowdown as the usual time",
     "Accepts the slowdowns that match all of the scope's options. They leave\n"
     "keval history slowdowns, and a further slowdown is listed anew.\n\n"
     "  keval accept --first-slow ab12 --op exp --reason 'now exact for large inputs'\n"},
    {"ops", "[OP]", 0, 1, READING, kv_command_ops, "list the ops, or describe one",
     "Lists the catalogue, or gives one op's meaning, params and default limits.\n"},
    {"push", "[FILE|DIR]...", 0, INT_MAX, KV_FOR_SERVER | KV_FOR_RETRY | KV_FOR_JSON,
     kv_command_push, "send kept results or an export to a daemon",
     "Sends exports to a daemon; sending one twice changes nothing. A folder, by\n"
     "default this one, stands for the keval-unsent-*.jsonl files that keval run left\n"
     "in it. Files of that name are removed once they have arrived.\n\n"
     "  keval push --server https://central:7411 /shared/unsent\n"},
    {"backup", "FILE", 1, 1, READING | KV_FOR_BACKUP, kv_command_backup,
     "copy a running daemon's database",
     "Writes a consistent copy of the database and its stored tensors, which kevald\n"
     "--db can open, while the daemon goes on serving. Only you can read the file.\n"
     "It needs a write token where there are tokens.\n"},
    {"serve", "", 0, INT_MAX, KV_PASSES_ON, kv_command_serve,
     "start a daemon that keeps a history, with a dashboard",
     "Runs kevald until Ctrl-C, and prints the dashboard's address. The history is in\n"
     "kevald/keval.db under $XDG_STATE_HOME, or else under ~/.local/state. Options\n"
     "are passed on to the daemon, and kevald --help lists them.\n\n"
     "  keval serve\n"
     "  keval serve --listen 7412 --db scratch.db --plugin mine=./mine.so\n"},
    {"path", "NAME", 1, 1, 0, kv_command_path, "print where the headers, suites or manual are",
     "Prints one of the folders that come with keval, however it was installed:\n\n"
     "  include      the headers that a plugin is compiled with\n"
     "  plugins      the sources of plugins to copy\n"
     "  suites       smoke.json and the other suites\n"
     "  manual       the manual, with its examples\n\n"
     "  cc -O2 -shared -fPIC -I\"$(keval path include)\" mine.c -o mine.so -lm\n"},
    {0}};

static void print_usage(FILE *stream) {
    fputs("Usage: keval COMMAND [OPTION]...\n"
          "Tells whether a compute kernel is right.\n\nCommands:\n",
          stream);
    for (const kv_command *command = commands; command->name; command++)
        fprintf(stream, "  %-9s %s\n", command->name, command->summary);
    fputs("\nTry: keval check remainder --plugin ./mine.so\n"
          "More: keval COMMAND --help, keval --version\n\n"
          "KEVAL_SERVER names the daemon, and KEVAL_TOKEN holds its token.\n"
          "Exit status: 0 passed, 1 a kernel failed, 2 anything else, nothing judged included.\n",
          stream);
}

static const kv_command *find_command(const char *name) {
    kv_suggestion suggestion = {.typed = name};
    for (const kv_command *command = commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
        kv_suggestion_offer(&suggestion, command->name);
    }
    if (*name == '-')
        kv_die("there is no option %s here; see keval --help", name);
    if (!suggestion.nearest)
        kv_die("there is no command \"%s\"; see keval --help", name);
    kv_die("there is no command \"%s\"; did you mean %s? See keval --help", name,
           suggestion.nearest);
}

/* Options may come before the command, as in `keval --server URL ops`. */
static void bring_command_first(int count, char **words) {
    int at = 0;
    while (at < count && strncmp(words[at], "--", 2) == 0)
        at += 1 + kv_option_takes_value(words[at] + 2);
    if (at >= count)
        return;
    char *command = words[at];
    memmove(words + 1, words, at * sizeof *words);
    words[0] = command;
}

static bool is_help(const char *word) {
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

int main(int count, char **words) {
    kv_catch_signals();
    if (count < 2 || (count == 2 && is_help(words[1]))) {
        print_usage(count < 2 ? stderr : stdout);
        kv_finish(count < 2 ? KV_EXIT_TROUBLE : KV_EXIT_PASS);
    }
    if (strcmp(words[1], "--version") == 0) {
        puts("keval " PACKAGE_VERSION);
        kv_finish(KV_EXIT_PASS);
    }
    if (is_help(words[1]))
        words[1] = "--help";
    bring_command_first(count - 1, words + 1);
    kv_arguments arguments = kv_arguments_parse(find_command(words[1]), count - 1, words + 1);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    kv_exit status = arguments.command->run(&arguments);
    json_decref(arguments.options);
    kv_finish(status);
}
