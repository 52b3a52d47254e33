/* Each command's work. main.c describes them. */
#pragma once

#include "clients/cli/options.h"

kv_exit kv_command_submit(const kv_arguments *arguments);
kv_exit kv_command_bench(const kv_arguments *arguments);
kv_exit kv_command_check(const kv_arguments *arguments);
kv_exit kv_command_run(const kv_arguments *arguments);
kv_exit kv_command_compare(const kv_arguments *arguments);
kv_exit kv_command_show(const kv_arguments *arguments);
kv_exit kv_command_replay(const kv_arguments *arguments);
kv_exit kv_command_shrink(const kv_arguments *arguments);
kv_exit kv_command_history(const kv_arguments *arguments);
kv_exit kv_command_waive(const kv_arguments *arguments);
kv_exit kv_command_accept(const kv_arguments *arguments);
kv_exit kv_command_retire(const kv_arguments *arguments);
kv_exit kv_command_ops(const kv_arguments *arguments);
kv_exit kv_command_push(const kv_arguments *arguments);
kv_exit kv_command_backup(const kv_arguments *arguments);
kv_exit kv_command_serve(const kv_arguments *arguments);
kv_exit kv_command_path(const kv_arguments *arguments);
