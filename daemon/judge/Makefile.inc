noinst_LIBRARIES += libjudge.a
libjudge_a_CFLAGS = $(UNROLLED_CFLAGS)
libjudge_a_SOURCES = \
	daemon/judge/bench/bench.c \
	daemon/judge/bench/bench.h \
	daemon/judge/bench/estimate.c \
	daemon/judge/bench/estimate.h \
	daemon/judge/bench/rounds.c \
	daemon/judge/bench/rounds.h \
	daemon/judge/compare/compare.c \
	daemon/judge/compare/compare.h \
	daemon/judge/compare/comparison.c \
	daemon/judge/compare/comparison.h \
	daemon/judge/compare/element.c \
	daemon/judge/compare/element.h \
	daemon/judge/compare/expected.c \
	daemon/judge/compare/pooled.c \
	daemon/judge/compare/pooled.h \
	daemon/judge/compare/sieve.c \
	daemon/judge/compare/sieve.h \
	daemon/judge/compare/tally.c \
	daemon/judge/compare/tally.h \
	daemon/judge/compare/trends.c \
	daemon/judge/compare/trends.h \
	daemon/judge/explain/copies.c \
	daemon/judge/explain/copies.h \
	daemon/judge/explain/coverage.c \
	daemon/judge/explain/coverage.h \
	daemon/judge/explain/diagnose.c \
	daemon/judge/explain/diagnose.h \
	daemon/judge/explain/extents.c \
	daemon/judge/explain/extents.h \
	daemon/judge/explain/plan_causes.c \
	daemon/judge/explain/plan_causes.h \
	daemon/judge/explain/quote_rows.c \
	daemon/judge/explain/quote_rows.h \
	daemon/judge/explain/regions.c \
	daemon/judge/explain/regions.h \
	daemon/judge/explain/rejudge.c \
	daemon/judge/explain/rejudge.h \
	daemon/judge/explain/shrink.c \
	daemon/judge/explain/shrink.h \
	daemon/judge/explain/single_change.c \
	daemon/judge/explain/single_change.h \
	daemon/judge/explain/summary.c \
	daemon/judge/explain/summary.h \
	daemon/judge/inputs/classes.c \
	daemon/judge/inputs/classes.h \
	daemon/judge/inputs/declared.c \
	daemon/judge/inputs/declared.h \
	daemon/judge/inputs/fill.c \
	daemon/judge/inputs/generate.c \
	daemon/judge/inputs/generate.h \
	daemon/judge/inputs/output_classes.c \
	daemon/judge/inputs/packed.c \
	daemon/judge/inputs/packed.h \
	daemon/judge/inputs/parts.h \
	daemon/judge/inputs/random.c \
	daemon/judge/inputs/random.h \
	daemon/judge/inputs/repair.c \
	daemon/judge/inputs/row_recipe.c \
	daemon/judge/inputs/row_recipe.h \
	daemon/judge/inputs/row_values.c \
	daemon/judge/inputs/row_values.h \
	daemon/judge/inputs/specials.c \
	daemon/judge/inputs/uniform.c \
	daemon/judge/inputs/uniform.h \
	daemon/judge/inputs/wide.c \
	daemon/judge/inputs/wide.h \
	daemon/judge/judge.c \
	daemon/judge/judge.h \
	daemon/judge/materialise.c \
	daemon/judge/plan/afford.c \
	daemon/judge/plan/afford.h \
	daemon/judge/plan/arrange.c \
	daemon/judge/plan/arrange.h \
	daemon/judge/plan/layouts.c \
	daemon/judge/plan/pairwise.c \
	daemon/judge/plan/pairwise.h \
	daemon/judge/plan/plan.c \
	daemon/judge/plan/plan.h \
	daemon/judge/plan/probe.h \
	daemon/judge/plan/scales.c \
	daemon/judge/plan/sections.h \
	daemon/judge/plan/sequences.c \
	daemon/judge/plan/sizes.c \
	daemon/judge/plan/sketch.c \
	daemon/judge/plan/sketch.h \
	daemon/judge/plan/values.c \
	daemon/judge/run/caches.c \
	daemon/judge/run/caches.h \
	daemon/judge/run/call.c \
	daemon/judge/run/call.h \
	daemon/judge/run/calls.c \
	daemon/judge/run/calls.h \
	daemon/judge/run/case.c \
	daemon/judge/run/case.h \
	daemon/judge/run/checksum.c \
	daemon/judge/run/checksum.h \
	daemon/judge/run/conduct.c \
	daemon/judge/run/conduct.h \
	daemon/judge/run/context.h \
	daemon/judge/run/experiments.c \
	daemon/judge/run/experiments.h \
	daemon/judge/run/guards.c \
	daemon/judge/run/guards.h \
	daemon/judge/run/plan_run.c \
	daemon/judge/run/plan_run.h \
	daemon/judge/run/plan_verdict.c \
	daemon/judge/run/plan_verdict.h \
	daemon/judge/run/trial.c \
	daemon/judge/run/trial.h \
	daemon/judge/run/uploaded.c \
	daemon/judge/run/uploaded.h \
	daemon/judge/sampler/anchors.c \
	daemon/judge/sampler/anchors.h \
	daemon/judge/sampler/battery.c \
	daemon/judge/sampler/battery.h \
	daemon/judge/sampler/census.c \
	daemon/judge/sampler/census.h \
	daemon/judge/sampler/correlation.c \
	daemon/judge/sampler/correlation.h \
	daemon/judge/sampler/draws.c \
	daemon/judge/sampler/draws.h \
	daemon/judge/sampler/histogram.c \
	daemon/judge/sampler/histogram.h \
	daemon/judge/sampler/ks.c \
	daemon/judge/sampler/ks.h \
	daemon/judge/sampler/law.c \
	daemon/judge/sampler/law.h \
	daemon/judge/sampler/misfit.c \
	daemon/judge/sampler/misfit.h \
	daemon/judge/sampler/repeats.c \
	daemon/judge/sampler/repeats.h \
	daemon/judge/sampler/support.c \
	daemon/judge/sampler/support.h \
	daemon/judge/sampler/tails.c \
	daemon/judge/sampler/tails.h \
	daemon/judge/validate/bench.c \
	daemon/judge/validate/dtypes.c \
	daemon/judge/validate/fills.c \
	daemon/judge/validate/offer.c \
	daemon/judge/validate/parts.h \
	daemon/judge/validate/shapes.c \
	daemon/judge/validate/tolerance.c \
	daemon/judge/validate/validate.c \
	daemon/judge/validate/validate.h

check_PROGRAMS += unit-rows
TESTS += unit-rows
unit_rows_SOURCES = \
	tests/unit/judge/cases.c tests/unit/judge/cases.h tests/unit/rows/test_inputs.c \
	tests/unit/rows/test_references.c tests/unit/rows/textbook.c tests/unit/rows/textbook.h
unit_rows_LDADD = $(JUDGE_LIBS) $(CRITERION_LIBS)

check_PROGRAMS += unit-samplers
TESTS += unit-samplers
unit_samplers_SOURCES = \
	tests/mutants/samplers/sound.c \
	tests/unit/samplers/fixture.c tests/unit/samplers/fixture.h \
	tests/unit/samplers/test_battery.c \
	tests/unit/samplers/test_law.c
unit_samplers_LDADD = $(JUDGE_LIBS) $(CRITERION_LIBS)
