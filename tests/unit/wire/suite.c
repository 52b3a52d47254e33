#include "tests/unit/wire/support.h"

#include "daemon/wire/suite.h"

#include <string.h>

static kv_suite valid_suite(const char *text, uint64_t fresh_seed) {
    json_t *json = parsed(text);
    kv_suite suite;
    kv_error error;
    cr_assert(kv_suite_read(json, fresh_seed, kv_spec_validate, &suite, &error) &&
                  kv_suite_check(&suite, NULL, NULL, &error),
              "%s: %s", text, error.detail);
    json_decref(json);
    return suite;
}

/* One field of each job's canonical spec. */
static json_t *column(const char *text, uint64_t fresh_seed, const char *field) {
    kv_suite suite = valid_suite(text, fresh_seed);
    json_t *values = json_array();
    for (int64_t i = 0; i < suite.job_count; i++) {
        kv_request request;
        cr_assert(kv_suite_job(&suite, i, &request, &(kv_error){0}));
        json_t *spec = canonical_json(&request), *value = json_object_get(spec, field);
        json_array_append(values, value ? value : json_null());
        json_decref(spec);
    }
    kv_suite_free(&suite);
    return values;
}

Test(suite, lists_and_matrix_multiply_out) {
    const char *text = "{'jobs':[{'op':'softplus','dtype':['f32','bf16'],'params':{'threshold':9},"
                       "'matrix':{'params':[{'beta':2},null],'shapes':[[[4]]]}},"
                       "{'matrix':{'op':['exp','log']},'shape':[1]}]}";
    expect_json(column(text, 0, "op"), "['softplus','softplus','softplus','softplus','exp','log']");
    expect_json(column(text, 0, "dtype"),
                "['float32','float32','bfloat16','bfloat16','float32','float32']");
    expect_json(column(text, 0, "params"),
                "[{'beta':2,'threshold':9},{'beta':1.0,'threshold':9},"
                "{'beta':2,'threshold':9},{'beta':1.0,'threshold':9},null,null]");
}

Test(suite, an_entry_without_shapes_or_dtype_covers_every_dtype) {
    expect_json(column("{'jobs':[{'op':'exp'}]}", 0, "dtype"),
                "['float64','float32','float16','bfloat16']");
    int64_t pairs = 0;
    for (size_t i = 0; kv_op_at(i); i++)
        pairs += __builtin_popcount(kv_op_at(i)->dtypes);
    kv_suite all = valid_suite("{'jobs':[{'op':'*'}]}", 0);
    cr_expect_eq(all.job_count, pairs);
    kv_suite_free(&all);
}

Test(suite, pairs_that_do_not_exist_are_left_out) {
    expect_json(
        column("{'jobs':[{'op':['exp','bitwise_not'],'dtype':['int8','f16']}]}", 0, "dtype"),
        "['float16','int8']");
    expect_json(column("{'jobs':[{'op':'*','dtype':'e5m2'}]}", 0, "op"), "['cast','matmul']");
}

Test(suite, defaults_reach_the_ops_that_they_fit) {
    const char *text = "{'tolerance':{'ulp':2},'inputs':'wide','labels':{'a':'1'},"
                       "'jobs':[{'op':['exp','normal'],'dtype':'f32','labels':{'b':'2'}},"
                       "{'op':'exp','dtype':'f32','tolerance':'torch','labels':{'a':'3'}}]}";
    expect_json(column(text, 0, "tolerance"), "[{'ulp':2.0},{'ulp':2.0},'torch']");
    expect_json(column(text, 0, "inputs"), "['wide',null,'wide']");
    expect_json(column(text, 0, "labels"), "[{'a':'1','b':'2'},{'a':'1','b':'2'},{'a':'3'}]");
}

static void expect_seeds(const char *first, const char *second, bool same) {
    json_t *a = column(first, 1, "seed"), *b = column(second, 2, "seed");
    cr_expect_eq(json_equal(json_array_get(a, 0), json_array_get(b, json_array_size(b) - 1)), same,
                 "%s and %s", first, second);
    json_decref(a);
    json_decref(b);
}

Test(suite, a_seed_comes_from_the_suite_and_the_case_alone) {
    const char *seven = "{'seed':7,'jobs':[{'op':'exp','shape':4}]}";
    const char *keyed = "{'run_key':'k','jobs':[{'op':'exp','shape':4}]}";
    const char *fresh = "{'jobs':[{'op':'exp','shape':4}]}";
    expect_seeds(seven, "{'seed':7,'jobs':[{'op':['log','exp'],'shape':4,'tolerance':1}]}", true);
    expect_seeds(seven, "{'seed':7,'jobs':[{'op':'exp','shape':5}]}", false);
    expect_seeds(seven, "{'seed':8,'jobs':[{'op':'exp','shape':4}]}", false);
    expect_seeds(keyed, keyed, true);
    expect_seeds(fresh, fresh, false);
    expect_json(column("{'seed':7,'jobs':[{'op':'exp','shape':4,'seed':3}]}", 0, "seed"), "[3]");
}

Test(suite, shards_take_turns) {
    const char *second = "{'shard':'1/3','jobs':[{'op':'exp','shape':1,'matrix':{'seed':[0,1,2]}},"
                         "{'op':'exp','shape':1,'matrix':{'seed':[3,4]}}]}";
    expect_json(column(second, 0, "seed"), "[1,4]");
    expect_json(column("{'shard':{'index':2,'count':3},'jobs':[{'op':'exp','shape':1}]}", 0, "op"),
                "[]");
}

Test(suite, a_job_that_joins_takes_the_defaults) {
    kv_suite suite = valid_suite("{'open':true,'backend':'external','labels':{'a':'1'}}", 5);
    json_t *job = parsed("{'op':'exp','labels':{'b':'2'}}");
    kv_request request;
    cr_assert(kv_suite_join(&suite, job, &request, &(kv_error){0}));
    cr_expect_str_eq(request.spec.backend, "external");
    expect_json(json_incref(request.labels), "{'a':'1','b':'2'}");
    kv_request_free(&request);
    json_decref(job);
    kv_suite_free(&suite);
}

static void expect_refusal(json_t *json, const char *pointer, const char *words) {
    kv_suite suite;
    kv_error error = {0};
    cr_expect_not(kv_suite_read(json, 0, kv_spec_validate, &suite, &error) &&
                  kv_suite_check(&suite, NULL, NULL, &error));
    expect_error(&error, pointer, words);
    kv_suite_free(&suite);
    json_decref(json);
}

Test(suite, an_invalid_entry_is_named) {
    static const char *const cases[][3] = {
        {"{}", "/jobs", "at least one"},
        {"{'op':'exp'}", "/op", "entry"},
        {"{'tolerance':'tourch','open':true}", "/tolerance", "\"torch\""},
        {"{'shard':'3/3','jobs':[{'op':'exp'}]}", "/shard/index", "from 0 to 2"},
        {"{'shard':3,'jobs':[{'op':'exp'}]}", "/shard", "0/4"},
        {"{'jobs':[{'op':'exp'},{'op':['log','epx']}]}", "/jobs/1/op/1", "\"exp\""},
        {"{'jobs':[{'op':'exp','dtype':['f32','int8']}]}", "/jobs/0/dtype", "int8"},
        {"{'jobs':[{'op':['exp','bitwise_or'],'dtype':'f32'}]}", "/jobs/0/dtype", "bitwise_or"},
        {"{'jobs':[{'op':[]}]}", "/jobs/0/op", "empty"},
        {"{'jobs':[{'op':'exp','matrix':{'seed':[]}}]}", "/jobs/0/matrix/seed", "a list"},
        {"{'jobs':[{'op':'exp','matrix':{'seed':[1,'x']}}]}", "/jobs/0/matrix/seed/1", "2^64"},
        {"{'jobs':[{'op':'exp','seed':1,'matrix':{'seed':[2]}}]}", "/jobs/0/matrix/seed", "also"},
        {"{'shard':'0/2','jobs':[{'op':'exp','shape':1},{'op':'exponential','shape':1,"
         "'params':{'lambda':0}}]}",
         "/jobs/1/params/lambda", "jobs[1] (exponential)"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_refusal(parsed(cases[i][0]), cases[i][1], cases[i][2]);
}

static json_t *counting(int count) {
    json_t *list = json_array();
    for (int i = 1; i <= count; i++)
        json_array_append_new(list, json_integer(i));
    return list;
}

static json_t *grid(int seeds, int shapes, int values) {
    return json_pack("{s[{ss s[{so}] s{so so}}]}", "jobs", "op", "exp", "inputs", "values",
                     counting(values), "matrix", "seed", counting(seeds), "shape",
                     counting(shapes));
}

Test(suite, limits) {
    json_t *largest = grid(1000, 100, 1);
    kv_suite suite;
    cr_assert(kv_suite_read(largest, 0, kv_spec_validate, &suite, &(kv_error){0}));
    cr_expect_eq(suite.job_count, KV_MAX_SUITE_JOBS);
    kv_suite_free(&suite);
    json_decref(largest);
    expect_refusal(grid(9091, 11, 1), "/jobs/0", "100,000 jobs");
    expect_refusal(grid(1000, 100, 1000), "/jobs/0", "20,000,000");
}
