EXTRA_DIST += tests/api tests/bench tests/package tests/unit/sampling.h tests/unit/serial_executor.h \
	tests/analysed tests/count.py tests/pytest.ini tests/requirements.txt tests/run \
	.ci/run .clang-format .clang-tidy .ruff.toml

# For tests/run.
check-programs: $(check_PROGRAMS)
check-plugins: $(filter-out $(TESTS),$(check_PROGRAMS))
list-tests:
	@echo $(TESTS)
.PHONY: check-programs check-plugins list-tests

check_PROGRAMS += unit-tensor unit-reference unit-generator unit-checksum unit-plan
TESTS += unit-tensor unit-reference unit-generator unit-checksum unit-plan

unit_tensor_SOURCES = tests/unit/tensor/test_convert.c tests/unit/tensor/test_layout.c \
	tests/unit/tensor/test_promotion.c
unit_tensor_LDADD = $(BASE_LIBS) $(MPFR_LIBS) $(CRITERION_LIBS)

unit_reference_SOURCES = tests/unit/judge/cases.c tests/unit/judge/cases.h \
	tests/unit/judge/test_comparison.c tests/unit/judge/test_reference.c
unit_reference_LDADD = libjudge.a $(DEFINITION_LIBS) $(CRITERION_LIBS)

unit_generator_SOURCES = tests/unit/judge/cases.c tests/unit/judge/cases.h \
	tests/unit/judge/generator_v1.inc tests/unit/judge/test_generator.c
unit_generator_LDADD = libjudge.a $(DEFINITION_LIBS) $(CRITERION_LIBS)

unit_checksum_SOURCES = tests/unit/judge/cases.c tests/unit/judge/cases.h \
	tests/unit/judge/test_checksum.c
unit_checksum_LDADD = libjudge.a $(DEFINITION_LIBS) $(XXHASH_LIBS) $(CRITERION_LIBS)

unit_plan_SOURCES = tests/unit/judge/test_plan.c
unit_plan_LDADD = libjudge.a $(DEFINITION_LIBS) $(CRITERION_LIBS)

EXTRA_PROGRAMS += plain-sweep
plain_sweep_SOURCES = tests/bench/plain_sweep.c
plain_sweep_LDADD = -lm

# Needs wrk, and a Python with PyTorch, NumPy and SciPy: make bench PYTHON=...
PYTHON = python3
bench: all plain-sweep tuned.so
	for name in kernels model_kernels whole_jobs definitions judging serving plugins python_checks; do \
		KEVAL_BUILD=$(abs_builddir) $(PYTHON) $(srcdir)/tests/bench/$$name.py && echo || exit; \
	done
.PHONY: bench

include tests/mutants/elementwise/Makefile.inc
include tests/mutants/paths/Makefile.inc
include tests/mutants/rows/Makefile.inc
include tests/mutants/samplers/Makefile.inc
include tests/fuzz/Makefile.inc
