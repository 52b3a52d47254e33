#include "tests/unit/wire/support.h"

#include "daemon/judge/inputs/random.h"
#include "daemon/wire/decimal.h"
#include "daemon/wire/problem.h"
#include "daemon/wire/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Test(json, skips_a_bom) {
    expect_json(parsed("\xef\xbb\xbf{\r\n 'a': [1, 2.5]\r\n}\r\n"), "{'a':[1,2.5]}");
}

Test(json, keeps_the_sign_of_minus_zero) {
    expect_json(parsed("[-0,0,-0.0,-0e1,1e-0,-0.5,'-0','\\'-0,',{'a':-0}]"),
                "[-0.0,0,-0.0,-0.0,1.0,-0.5,'-0','\\'-0,',{'a':-0.0}]");
}

Test(json, says_where_and_why_it_is_malformed) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"\xef\xbb\xbf", "empty"},
        {"{\n  \"op\": }", "line 2, column 9"},
        {"{\"a\":1,\n\"a\":2}", "duplicate"},
        {"{\"seed\":18446744073709551615}", "as a string"},
        {"[NaN]", "\"nan\""},
        {"[\"caf\xe9\"]", "UTF-8"},
        {"[-0,]", "column 5"},
        {"{\"a\":1,}", "a comma too many"},
        {"// nightly\n{}", "no comments"},
        {"{'op': 1}", "double quotes"},
        {"{\"keep\": True}", "true, false and null"},
        {"{} {}", "end of file"},
        {"\n[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "32 deep at line 2, column 33"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kv_error error;
        cr_assert_null(kv_json_parse(cases[i][0], strlen(cases[i][0]), &error));
        cr_expect_eq(error.kind, KV_MALFORMED);
        expect_error(&error, "", cases[i][1]);
    }
}

Test(json, a_nul_byte_is_refused_wherever_it_stands) {
    static const char sound[] = "{\"a\":[0,1.5,true,null],\"b\":\"c\"}";
    for (size_t at = 0; at < sizeof sound; at++) {
        char text[sizeof sound] = "";
        kv_error error;
        memcpy(text, sound, at);
        memcpy(text + at + 1, sound + at, sizeof sound - 1 - at);
        cr_assert_null(kv_json_parse(text, sizeof text, &error), "at %zu", at);
        cr_expect_eq(error.kind, KV_MALFORMED);
    }
}

Test(json, brackets_in_strings_are_not_nesting) {
    json_decref(parsed("['[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[']"));
}

Test(json, prints_the_shortest_numbers) {
    expect_json(parsed("[0.1,1e-5,100.0,0.30000000000000004,5e-324,1.7976931348623157e308]"),
                "[0.1,1e-05,100.0,0.30000000000000004,5e-324,1.7976931348623157e+308]");
    expect_json(parsed("[1e23,-0.0001,-12.5,999999999999999.0,1e15,2.2250738585072014e-308]"),
                "[1e+23,-0.0001,-12.5,999999999999999.0,1e+15,2.2250738585072014e-308]");
}

static int significant_digits(const char *text) {
    int count = 0, trailing_zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        trailing_zeros = *text == '0' ? trailing_zeros + 1 : *text == '.' ? trailing_zeros : 0;
    }
    return count - trailing_zeros;
}

static void expect_shortest(double value) {
    kv_decimal exact = kv_decimal_exact(value), rounded = kv_decimal_rounded(value);
    char shortest[32];
    int digits = 0;
    do
        snprintf(shortest, sizeof shortest, "%.*e", digits++, value);
    while (strtod(shortest, NULL) != value);
    json_t *read = json_loads(exact.text, JSON_DECODE_ANY, NULL);
    if (!json_is_real(read) || json_real_value(read) != value ||
        significant_digits(exact.text) > digits)
        cr_assert_fail("%a gave %s, not %s", value, exact.text, shortest);
    json_decref(read);
    if (significant_digits(rounded.text) > 6 ||
        fabsl(strtold(rounded.text, NULL) - value) > 5.001e-6L * fabs(value))
        cr_assert_fail("%s was rounded to %s", shortest, rounded.text);
}

Test(json, every_double_reads_back_from_its_fewest_digits) {
    for (int64_t i = 0; i < 10000; i++) {
        uint64_t bits = kv_random_word(1, 0, i);
        double value;
        memcpy(&value, &bits, sizeof value);
        expect_shortest(isfinite(value) ? value : 0);
        char typed[32];
        snprintf(typed, sizeof typed, "%.*se%d", 1 + (int)(i % 17),
                 kv_number_format(kv_number_integer(bits >> 1), KV_INT64).text, (int)(i % 61) - 40);
        expect_shortest(strtod(typed, NULL));
    }
}

Test(json, uses_strings_only_where_a_number_would_not_do) {
    kv_number numbers[] = {kv_number_real(NAN), kv_number_real(-INFINITY),
                           kv_number_integer(KV_MAX_EXACT_INTEGER), kv_number_integer(INT64_MIN)};
    kv_writer out = {0};
    kv_write_numbers(&out, NULL, numbers, 4);
    kv_write_unsigned(&out, NULL, UINT64_MAX);
    kv_write_rounded(&out, NULL, INFINITY);
    expect_text(kv_writer_finish(&out), "['nan','-inf',9007199254740991,'-9223372036854775808'],"
                                        "'18446744073709551615','inf'");
}

Test(json, an_empty_object_can_be_taken_back) {
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    cr_expect_not(kv_end_or_omit_object(&out, kv_begin_object(&out, "first")));
    size_t place = kv_begin_object(&out, "{");
    kv_write_text(&out, "a", "\xff[");
    kv_write_rounded(&out, "b", 2.0000001);
    cr_expect(kv_end_or_omit_object(&out, place));
    cr_expect_not(kv_end_or_omit_object(&out, kv_begin_object(&out, "last")));
    kv_end_object(&out);
    expect_text(kv_writer_finish(&out), "{'{':{'a':'\ufffd[','b':2.0}}");
}

Test(json, makes_text_of_any_bytes) {
    expect_json(kv_json_text("\xc3\xa9\xff\"\\\n\x1b\xf0\x9f\x98\x80\xed\xa0\x80\xe2\x82"),
                "'\u00e9\ufffd\\'\\\\\\n\\u001b\U0001f600\ufffd\ufffd\ufffd\ufffd\ufffd'");
}

Test(json, problem) {
    kv_error error;
    kv_invalid(&error, "/op", "bad \xff");
    kv_writer out = {0};
    kv_write_problem(&out, &error);
    expect_text(kv_writer_finish(&out), "{'type':'about:blank','title':'Unprocessable Content',"
                                        "'status':422,'detail':'bad \ufffd','pointer':'/op'}");
}
