#include "tests/unit/wire/support.h"

#include "daemon/wire/report.h"

#include <stdlib.h>
#include <string.h>

static json_t *canonical(const char *text) {
    kv_request request = valid_job(text);
    return canonical_json(&request);
}

static kv_case_id case_of(const char *text) {
    kv_request request = valid_job(text);
    kv_case_id id = kv_case_of(&request.spec);
    kv_request_free(&request);
    return id;
}

Test(request, takes_values_as_people_type_them) {
    expect_json(
        canonical("{'OP':' Exponential_ ','dtype':'FP16','shape':[1e3,'8',2.0],'keep':'Yes',"
                  "'seed':'18446744073709551615','params':{'Lambda':'0x1p-1'},'repeat':'3',"
                  "'tolerance':{'alpha':'5e-2','tests':'KS'},'backend':'External:Board',"
                  "'labels':{'build':12,'none':null},'scalar':null,'expect':'FAIL'}"),
        "{'op':'exponential','dtype':'float16','shapes':[[1000,8,2]],"
        "'params':{'lambda':0.5},'seed':'18446744073709551615','generator':2,"
        "'tolerance':{'alpha':0.05,'tests':['ks']},'backend':'external:Board','repeat':3,"
        "'timeout_s':30.0,'keep':true,'labels':{'build':'12'},'expect':'fail'}");
}

Test(request, errors_name_the_field_and_the_cause) {
    static const char *const cases[][3] = {
        {"[]", "", "must be an object"},
        {"{}", "/op", "missing"},
        {"{'op':'remaindr'}", "/op", "\"remainder\""},
        {"{'op':['exp']}", "/op", "/v1/runs"},
        {"{'jobs':[]}", "/jobs", "/v1/runs"},
        {"{'op':'exp','OP':'log'}", "/OP", "twice"},
        {"{'op':'exp','tolerence':1}", "/tolerence", "\"tolerance\""},
        {"{'op':'exp','a/b~':1}", "/a~1b~0", "unknown field"},
        {"{'op':'exp','dtype':'bfloat61'}", "/dtype", "\"bfloat16\""},
        {"{'op':'exp','shapes':[[2,2.5]]}", "/shapes/0/1", "whole number from 0 up, not 2.5"},
        {"{'op':'exp','shapes':[]}", "/shapes", "[[]]"},
        {"{'op':'add','shapes':[[2],null]}", "/shapes/1", "a list"},
        {"{'op':'exp','shape':[1,1,1,1,1,1,1,1,1]}", "/shape", "limit is 8"},
        {"{'op':'exp','shape':[1],'shapes':[1]}", "/shape", "one of them"},
        {"{'op':'exp','seed':-1}", "/seed", "2^64-1"},
        {"{'op':'exp','seed':'-1'}", "/seed", "2^64-1"},
        {"{'op':'exp','seed':'18446744073709551616'}", "/seed", "2^64-1"},
        {"{'op':'exp','seed':1.2345678901234567e18}", "/seed", "a string"},
        {"{'op':'exp','repeat':0}", "/repeat", "from 1 to 1000"},
        {"{'op':'exp','timeout_s':0}", "/timeout_s", "above 0"},
        {"{'op':'exp','tolerance':'1,5'}", "/tolerance", "unknown rule"},
        {"{'op':'exp','tolerance':{'atol':'nan'}}", "/tolerance/atol", "a number"},
        {"{'op':'exp','params':{'a':1}}", "/params/a", "no params"},
        {"{'op':'exponential','params':{'lamda':1}}", "/params/lamda", "\"lambda\""},
        {"{'op':'sum','params':{'axis':0,'dim':1}}", "/params/dim", "twice"},
        {"{'op':'exp','inputs':'wid'}", "/inputs", "\"wide\""},
        {"{'op':'exp','inputs':[{'values':[1,'1e999']}]}", "/inputs/0/values/1", "a number"},
        {"{'op':'exp','inputs':[{'values':[[1]]}]}", "/inputs/0/values", "flat"},
        {"{'op':'exp','inputs':[{'values':[1],'upload':true}]}", "/inputs/0/upload", "second fill"},
        {"{'op':'exp','inputs':[{'uniform':[1]}]}", "/inputs/0/uniform", "[low, high]"},
        {"{'op':'exp','output':{'values':[1]}}", "/output/values", "layout only"},
        {"{'op':'exp','labels':{'driver':1.10}}", "/labels/driver", "a string"},
        {"{'op':'exp','labels':{'a:b':''}}", "/labels/a:b", "colon"},
        {"{'op':'exp','expect':{'classes':['mixed']}}", "/expect/classes/0", "typical, wide"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        json_t *json = parsed(cases[i][0]);
        kv_request request;
        kv_error error;
        cr_assert_not(kv_request_read(json, &request, &error), "%s", cases[i][0]);
        expect_error(&error, cases[i][1], cases[i][2]);
        json_decref(json);
    }
}

Test(request, a_plan_lists_only_what_was_given) {
    json_t *softplus = canonical("{'op':'softplus','params':{'beta':1}}");
    json_t *cast = canonical("{'op':'cast'}");
    expect_json(json_incref(json_object_get(softplus, "params")), "{'beta':1}");
    cr_expect_null(json_object_get(softplus, "inputs"));
    cr_expect_null(json_object_get(cast, "output"));
    json_decref(softplus);
    json_decref(cast);
}

/* Histories depend on these. If one changes, the code is wrong, not the table. */
static const char *const pinned[][2] = {
    {"{'op':'remainder','shapes':[[20,320,15]]}", "99f8c509938088e9"},
    {"{'op':'remainder','shapes':[[20,320,15]],'dtype':'int32'}", "6b4f8e39969e4c7e"},
    {"{'op':'remainder','shapes':[[20,320,15],[15]]}", "985f12dc998bcde5"},
    {"{'op':'remainder','shapes':[[20,320,15]],'inputs':'wide'}", "04c3676ee7fcf70b"},
    {"{'op':'remainder'}", "1fe1cc4cbb8f0052"},
    {"{'op':'remainder','plan':'deep'}", "6deb728ec8bd265a"},
    {"{'op':'remainder','inputs':'typical'}", "076336780d180a59"},
    {"{'op':'remainder','scalar':3}", "cdafd21f314a1208"},
    {"{'op':'remainder','inputs':[{'uniform':[-1,1]},{'normal':[9,0.5]}]}", "e384a29c7de1be5e"},
    {"{'op':'pow_scalar','shapes':[[4]]}", "3d809fd982ce72a1"},
    {"{'op':'pow_scalar','shapes':[[4]],'scalar':2}", "931611ce977cc29d"},
    {"{'op':'pow_scalar','shapes':[[4]],'scalar':2,'output':{'storage':[9]}}", "18fc7fd96cfdc7b0"},
    {"{'op':'exponential','shapes':[[96000]]}", "f46dedafba791590"},
    {"{'op':'exponential','shapes':[[96000]],'params':{'lambda':0.5}}", "c70e0dad3b3b54e5"},
    {"{'op':'exponential','params':{'lambda':1}}", "28d1f745a92cff36"},
    {"{'op':'exponential'}", "6006dc89882a8353"},
    {"{'op':'cast','output':{'dtype':'int8'}}", "dd623daded5b833e"},
    {"{'op':'neg','shapes':[[2]],'inputs':[{'values':[0,'nan']}]}", "eae78d2cfa29cc2d"},
    {"{'op':'neg','shapes':[[2]],'inputs':[{'values':[-0,'nan']}]}", "fefb8bd8a1d13bd7"},
    {"{'op':'neg','shapes':[[2]],'inputs':[{'strides':[3],'offset':1}]}", "6a7ddf9a5682e7a9"},
    {"{'op':'where','shapes':[[]],'dtype':'int64'}", "defe1100181ad168"},
    {"{'op':'layer_norm','shapes':[[2,8],[8]]}", "149760d01c0c5d9e"},
    {"{'op':'custom:Rope','shapes':[[3]],'backend':'external'}", "b59a55ea1ee750d9"}};
enum { PINNED_COUNT = sizeof pinned / sizeof *pinned };

Test(request, case_hashes_never_change) {
    for (int i = 0; i < PINNED_COUNT; i++) {
        kv_case_id id = case_of(pinned[i][0]);
        cr_expect(strcmp(id.text, pinned[i][1]) == 0, "%s gives %s", pinned[i][0], id.text);
        for (int j = 0; j < i; j++)
            cr_expect_str_neq(pinned[i][1], pinned[j][1]);
    }
}

Test(request, the_canonical_form_replays) {
    for (int i = 0; i < PINNED_COUNT; i++) {
        json_t *first = canonical(pinned[i][0]);
        char *text = kv_json_dump(first);
        expect_json(canonical(text), text);
        cr_expect(strcmp(case_of(text).text, pinned[i][1]) == 0, "%s", text);
        json_decref(first);
        free(text);
    }
}

Test(request, a_case_ignores_spelling_settings_and_draws) {
    static const char *const same[][2] = {
        {"{'op':'exp','shape':[4]}",
         "{'op':'EXP','shapes':[[4]],'dtype':'f32','seed':9,'tolerance':1,'labels':{'a':'b'},"
         "'backend':'external','keep':true,'inputs':[{'class':'mixed','strides':[1]}]}"},
        {"{'op':'pow_scalar','shape':[4],'seed':1}", "{'op':'pow_scalar','shape':[4],'seed':2}"},
        {"{'op':'add','shape':[4],'scalar':2}", "{'op':'add','shape':[4],'scalar':'2.0'}"},
        {"{'op':'elu','shape':[4]}", "{'op':'elu','shape':[4],'params':{'alpha':1}}"}};
    for (size_t i = 0; i < sizeof same / sizeof *same; i++)
        cr_expect(strcmp(case_of(same[i][0]).text, case_of(same[i][1]).text) == 0, "%s",
                  same[i][1]);
}

Test(request, known_failures) {
    kv_expectation none = {0}, any = {.fails = true}, wide = {true, .classes = 1U << KV_CLASS_WIDE};
    kv_result result = {.verdict = KV_PASS};
    cr_expect_str_eq(kv_counts_as(&any, &result), "xpass");
    cr_expect_str_eq(kv_counts_as(&wide, &result), "pass", "no wide input was tried");
    result.stats.by_class[KV_CLASS_WIDE].elements = 9;
    cr_expect_str_eq(kv_counts_as(&wide, &result), "xpass");

    result.verdict = KV_FAIL;
    result.checks[KV_CHECK_VALUES] = KV_FAILED;
    result.stats.mismatches = result.stats.by_class[KV_CLASS_WIDE].mismatches = 2;
    cr_expect_str_eq(kv_counts_as(&none, &result), "fail");
    cr_expect_str_eq(kv_counts_as(&wide, &result), "xfail");
    kv_result overrun = result, typical = result, biased = result;
    overrun.checks[KV_CHECK_BOUNDS] = KV_FAILED;
    typical.stats.mismatches++;
    biased.limits.max_bias = kv_given(0.25);
    biased.stats.bias = -0.5;
    cr_expect_str_eq(kv_counts_as(&wide, &overrun), "fail");
    cr_expect_str_eq(kv_counts_as(&wide, &typical), "fail");
    cr_expect_str_eq(kv_counts_as(&wide, &biased), "fail");
    cr_expect_str_eq(kv_counts_as(&any, &overrun), "xfail");

    result.verdict = KV_ERROR;
    cr_expect_str_eq(kv_counts_as(&any, &result), "error");
}

Test(request, named_checks_are_waived_and_no_others) {
    for (kv_check named = 0; named < KV_CHECK_END; named++)
        for (kv_check other = 0; other < KV_CHECK_END; other++) {
            kv_expectation expect = {true, .checks = 1U << named};
            kv_result result = {.verdict = KV_PASS};
            result.checks[other] = KV_PASSED;
            cr_expect_str_eq(kv_counts_as(&expect, &result), named == other ? "xpass" : "pass");
            result.verdict = KV_FAIL;
            result.checks[named] = result.checks[other] = KV_FAILED;
            cr_expect_str_eq(kv_counts_as(&expect, &result), named == other ? "xfail" : "fail");
            result.probes[KV_ERROR] = 1;
            cr_expect_str_eq(kv_counts_as(&expect, &result), "fail");
        }
}

Test(request, classes_narrow_the_waiver_of_values) {
    kv_expectation expect = {true, 1U << KV_CLASS_WIDE,
                             1U << KV_CHECK_VALUES | 1U << KV_CHECK_BOUNDS};
    kv_result result = {.verdict = KV_FAIL};
    result.checks[KV_CHECK_VALUES] = result.checks[KV_CHECK_BOUNDS] = KV_FAILED;
    result.stats.mismatches = result.stats.by_class[KV_CLASS_WIDE].mismatches = 2;
    cr_expect_str_eq(kv_counts_as(&expect, &result), "xfail");
    result.stats.mismatches++;
    cr_expect_str_eq(kv_counts_as(&expect, &result), "fail");
}

Test(request, a_report_cannot_claim_a_pass) {
    json_t *skip = parsed("{'verdict':'Skip','message':'no fp64','device_ns':'1e3'}");
    json_t *pass = parsed("{'verdict':'pass'}");
    kv_report report = {0};
    kv_error error;
    cr_assert(kv_report_read(skip, &report, &error));
    cr_expect(report.verdict == KV_SKIP && report.device_ns == 1000 && !*report.device);
    cr_expect_str_eq(report.message, "no fp64");
    cr_assert_not(kv_report_read(pass, &report, &error));
    expect_error(&error, "/verdict", "upload the output");
    json_decref(skip);
    json_decref(pass);
}
