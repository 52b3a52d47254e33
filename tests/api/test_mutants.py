"""From op and dtype alone, each faulty elementwise kernel fails for its own reason, and each sound
one passes. The kernels are in tests/mutants/elementwise."""

import os
import re
from typing import NamedTuple

import pytest
from harness import BUILD, FULL, ROOT

pytestmark = pytest.mark.numerics


class Fault(NamedTuple):
    case: str  # "op dtype", and for a cast the output's dtype too
    kind: str = ""  # a diagnosis that must be given
    check: str = "values"  # one that must fail


FAULTS = {
    "unstable_remainder": Fault("remainder float32"),
    "remainder_through_float": Fault("remainder int32", "large_integers"),
    "through_double": Fault("floor_divide int64", "large_integers"),
    "fmod_for_remainder": Fault("remainder int32", "matches_other_op"),
    "gelu_tanh_for_gelu": Fault("gelu float32", "matches_other_op"),
    "le_for_lt": Fault("lt float32", "matches_other_op"),
    "float_for_double": Fault("exp float64"),
    "traps_on_overflow": Fault("remainder int32", "crash", check="completed"),
    "truncating_division": Fault("floor_divide int16"),
    "saturating_add": Fault("add int32"),
    "unsigned_as_signed": Fault("maximum uint8"),
    "unstable_body": Fault("remainder float32", "vector_body_only"),
    "nan_lost": Fault("relu float32", "special_value"),
    "nan_lost_in_tail": Fault("relu float32", "tail_only"),
    "nan_lost_in_one_lane": Fault("maximum float16", "vector_body_only"),
    "negative_nan_lost": Fault("relu bfloat16", "special_value"),
    "second_nan_lost": Fault("maximum float32", "special_value"),
    "times_reciprocal": Fault("true_divide float32"),
    "times_reciprocal_of_scalar": Fault("true_divide float32", "only_0d"),
    "zero_to_the_zero": Fault("pow_scalar float32", "special_value"),
    "pow_by_logarithm": Fault("pow_scalar float16"),
    "negative_exponent_is_zero": Fault("pow_scalar int32"),
    "tanh_overflows": Fault("tanh float32", "intermediate_overflow"),
    "exp_overflows_early": Fault("exp float32", "intermediate_overflow"),
    "naive_expm1": Fault("expm1 float32"),
    "short_pi_reduction": Fault("sin float32"),
    "five_ulps_out": Fault("exp float32"),
    "subnormal_inputs_flushed": Fault("log float32", "subnormals_flushed"),
    "subnormal_results_flushed": Fault("mul float32", "subnormals_flushed"),
    "truncates": Fault("exp bfloat16", "truncation"),
    "cast_truncates": Fault("cast float32 bfloat16", "truncation"),
    "ties_away": Fault("cast float32 bfloat16", "ties"),
    "nan_rounded_as_number": Fault("cast float32 bfloat16", "special_value"),
    "rounds_through_half": Fault("cast float32 float8_e5m2", "last_place"),
    "overflow_saturates": Fault("cast float32 float16", "saturation"),
    "cast_rounds_to_nearest": Fault("cast float32 int32"),
    "bool_from_low_byte": Fault("cast int32 bool"),
    "round_half_away": Fault("round float32"),
    "floor_through_int32": Fault("floor float32"),
    "neg_by_subtraction": Fault("neg float32", "signed_zero"),
    "negative_zero_is_negative": Fault("heaviside float16", "special_value"),
    "equal_by_bits": Fault("eq float32", "special_value"),
    "ge_as_not_lt": Fault("ge float32", "special_value"),
    "where_by_arithmetic": Fault("where float32", "special_value"),
    "first_param_ignored": Fault("heaviside float32", "param_ignored"),
    "threshold_ignored": Fault("softplus float32", "param_ignored"),
    "leaky_relu_by_maximum": Fault("leaky_relu float32", "only_other_params"),
    "no_tail_loop": Fault("remainder float32", "tail_unwritten"),
    "full_last_block_dropped": Fault("add int32", "tail_unwritten"),
    "lone_tail_element_dropped": Fault("add float16", "tail_unwritten"),
    "count_in_16_bits": Fault("abs int8", "only_large"),
    "repeats_in_8_bits": Fault("remainder float32"),
    "grid_too_small": Fault("neg float32"),
    "zero_d_skipped": Fault("exp float32", "unwritten"),
    "empty_divides_by_zero": Fault("add float32", "only_empty", check="completed"),
    "only_five_axes": Fault("mul float32"),
    "stale_double_buffer": Fault("add float32", "only_large"),
    "output_strides_ignored": Fault("exp float32", "strides_ignored"),
    "input_strides_ignored": Fault("exp float32", "strides_ignored"),
    "last_input_strides_ignored": Fault("where float32", "strides_ignored"),
    "inner_stride_ignored": Fault("add float32", "only_strided"),
    "column_taken_for_scalar": Fault("add float32", "only_broadcast"),
    "swapped_when_broadcast": Fault("sub float32", "operands_swapped"),
    "address_rounded_down": Fault("neg float32"),
    "peeled_head_skipped": Fault("neg float32", "unwritten"),
    "unmasked_store": Fault("add float32", "write_past_end", check="bounds"),
    "writes_before_start": Fault("add float32", "write_before_start", check="bounds"),
    "writes_far_past_end": Fault("add float32", "write_past_end", check="bounds"),
    "pads_its_input": Fault("add float32", "write_past_end", check="bounds"),
    "input_as_scratch": Fault("add float32", "inputs_modified", check="inputs_intact"),
    "unmasked_load": Fault("add float32", "read_past_end", check="bounds"),
    "reads_before_start": Fault("add float32", "read_before_start", check="bounds"),
    "rewrites_past_end": Fault("add float32", check="bounds"),
    "clears_padding": Fault("pow_scalar float32", "padding_written", check="bounds"),
    "writes_when_empty": Fault("add float32", "only_empty", check="bounds"),
    "output_times_zero": Fault("add float32", "output_read_first"),
    "ors_into_output": Fault("lt float32"),
    "zeros_not_stored": Fault("relu int8", "unwritten"),
    "nans_not_stored": Fault("sqrt float32", "unwritten"),
    "skips_repeated_call": Fault("add float32", "unwritten"),
    "parameter_cached": Fault("elu float32", "only_other_params"),
    "jitters": Fault("exp float32", "not_repeatable", check="repeatable"),
}

# Diagnoses that a few of the mutant's failing elements happen to fit.
FALSE_LEADS = {
    "naive_expm1": "subnormals_flushed",
    "unstable_body": "subnormals_flushed",
    "pow_by_logarithm": "special_value",
    "overflow_saturates": "truncation",
    "skips_repeated_call": "tail_unwritten",
}

SOUND = {
    "in_double": ["gelu float32", "true_divide int32", "pow float16", "leaky_relu bfloat16"],
    "cast_through_float": ["cast float64 float16", "cast int32 bfloat16"],
    "other_nan": ["sqrt float32", "add float16"],
    "positive_zeros": ["mul float32"],
    "one_ulp_out": ["exp float32"],
    "overlapping_tail": ["remainder float32"],
    "packed_only": ["add float32"],
    "two_threads": ["floor_divide int64"],
    "in_a_child": ["neg float32"],
}

# At this one input, glibc 2.36's cos is 8 ULP out and its tan 14, by mpmath too.
GLIBC_DEFECTS = {("cos", "float64"), ("tan", "float64")}
NEAREST_TO_A_MULTIPLE_OF_HALF_PI = 6381956970095103 * 2.0**797

SEED = int(os.environ.get("KEVAL_TEST_SEED", "1"))


@pytest.fixture(scope="module")
def mutants(start_module_daemon):
    flags = [f"--plugin={name}={BUILD}/elementwise.so,{name}" for name in FAULTS | SOUND]
    return start_module_daemon(*flags, "--plugin", BUILD / "libm.so")


def plan(daemon, backend, case):
    op, dtype, *output = case.split()
    more = {"output": {"dtype": output[0]}} if output else {}
    return daemon.job(op=op, dtype=dtype, backend=backend, seed=SEED, **more)


def test_every_kernel_is_tried():
    sources = (ROOT / "tests/mutants/elementwise").glob("*.c")
    # test_tolerances.py tries the kernels of gpu.c.
    text = "".join(source.read_text() for source in sources if source.name != "gpu.c")
    assert set(re.findall(r'{"(\w+)", \.', text)) == {*FAULTS, *SOUND}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.sampled(4)
@pytest.mark.heavy
def test_a_mutant_fails_for_its_reason(mutants, name):
    fault = FAULTS[name]
    job = plan(mutants, name, fault.case)
    assert job["verdict"] == "fail", job["summary"]
    assert job["checks"][fault.check] == "fail", job["summary"]
    kinds = [found["kind"] for found in job["diagnosis"]]
    assert not fault.kind or fault.kind in kinds, job["summary"]
    assert FALSE_LEADS.get(name) not in kinds
    assert ("flushed" in job["summary"]) == ("subnormals_flushed" in kinds)
    assert ("passes_alone" in kinds) == (name == "parameter_cached"), job["summary"]
    if "passes_alone" not in kinds:
        assert mutants.job(**job["smallest"]["spec"])["verdict"] == "fail"


@pytest.mark.parametrize(("name", "case"), [(n, case) for n in SOUND for case in SOUND[n]])
@pytest.mark.sampled(1)
def test_a_sound_variant_passes(mutants, name, case):
    job = plan(mutants, name, case)
    assert job["verdict"] == "pass", job["summary"]


@pytest.mark.release_only
def test_libm_passes_every_elementwise_plan(mutants):
    source = (ROOT / "tests/mutants/elementwise/sound.h").read_text()
    ops = re.findall(r"\bX\((\w+)\)", source)
    ops = ops[:: 1 if FULL else 3]
    dtypes = {op["name"]: op["dtypes"] for op in mutants.get("/v1/ops")["items"]}
    in_turn = [{"op": op, "dtype": dtypes[op][i % len(dtypes[op])]} for i, op in enumerate(ops)]
    run = mutants.run(backend="libm", seed=SEED, jobs=[{"op": ops}] if FULL else in_turn)
    jobs = mutants.get(f"/v1/jobs?run={run['id']}&limit=1000")["items"]
    for job in jobs:
        if job["verdict"] != "pass":
            assert (job["spec"]["op"], job["spec"]["dtype"]) in GLIBC_DEFECTS, job["summary"]
            assert abs(job["worst"][0]["inputs"][0]) == NEAREST_TO_A_MULTIPLE_OF_HALF_PI
    assert {job["spec"]["op"] for job in jobs} == set(ops)
