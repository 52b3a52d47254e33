/* ops: the catalogue. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

static void print_catalogue(const json_t *ops) {
    kv_table table = kv_table_start("op,family,inputs,params,dtypes");
    size_t i;
    json_t *op;
    json_array_foreach(ops, i, op) {
        kv_table_add(&table, "%s", kv_text_at(op, "name"));
        kv_table_add(&table, "%s", kv_text_at(op, "family"));
        kv_table_add(&table, "%lld", kv_integer_at(op, "inputs"));
        kv_table_add(&table, "%s", kv_list_format(kv_at(op, "params")).text);
        kv_table_add(&table, "%s", kv_list_format(kv_at(op, "dtypes")).text);
    }
    kv_table_print(&table, 0);
}

static void print_limits(const json_t *op) {
    kv_table table = kv_table_start("dtype,gives,default limits");
    const char *dtype;
    json_t *limits;
    json_object_foreach(kv_at(op, "tolerance"), dtype, limits) {
        kv_table_add(&table, "%s", dtype);
        kv_table_add(&table, "%s", kv_text_at(kv_at(op, "output_dtypes"), dtype));
        kv_table_add(&table, "%s", kv_pairs_format(limits, " ", 6).text);
    }
    kv_end_line();
    kv_table_print(&table, 2);
}

/* Such as "x [batch n], weight [n] (optional)". */
static void print_tensors(const char *label, const json_t *tensors) {
    kv_value_text out = {""};
    size_t k;
    json_t *tensor;
    json_array_foreach(tensors, k, tensor) {
        kv_text_append(out.text, sizeof out.text, "%s%s", k ? ", " : "",
                       kv_text_at(tensor, "name"));
        if (json_is_string(kv_at(tensor, "shape")))
            kv_text_append(out.text, sizeof out.text, " [%s]", kv_text_at(tensor, "shape"));
        if (json_is_true(kv_at(tensor, "optional")))
            kv_text_append(out.text, sizeof out.text, " (optional)");
    }
    kv_print_lines(label, out.text);
}

static void print_op(const json_t *op) {
    kv_print(KV_BOLD, "%s", kv_text_at(op, "name"));
    kv_print(KV_PLAIN, "  %s", kv_text_at(op, "meaning"));
    kv_end_line();
    kv_print_lines("aliases", kv_list_format(kv_at(op, "aliases")).text);
    print_tensors("inputs", kv_at(op, "signature.inputs"));
    print_tensors("outputs", kv_at(op, "signature.outputs"));
    kv_print_lines("axes", kv_list_format(kv_at(op, "signature.axes")).text);
    kv_print_lines("formats", kv_list_format(kv_at(op, "formats")).text);
    const char *name;
    json_t *param;
    json_object_foreach(kv_at(op, "params"), name, param) {
        kv_print_field("param", "%s=%s  %s", name, kv_value_format(kv_at(param, "default"), 9).text,
                       kv_text_at(param, "meaning"));
    }
    kv_print_lines("tolerance", kv_text_at(op, "tolerance_note"));
    kv_print_lines("accepts", kv_text_at(op, "alternatives"));
    print_limits(op);
}

kv_exit kv_command_ops(const kv_arguments *arguments) {
    kv_session session = kv_session_to_judge(arguments);
    json_t *reply = arguments->operand_count
                        ? kv_describe_op(session.server, arguments->operands[0])
                        : kv_get(session.server, "/v1/ops");
    if (kv_option(arguments, "json"))
        kv_print_json(reply);
    else if (arguments->operand_count)
        print_op(reply);
    else
        print_catalogue(kv_at(reply, "items"));
    json_decref(reply);
    kv_session_close(&session);
    return KV_EXIT_PASS;
}
