libjudge_a_SOURCES += \
	daemon/judge/sampler/anchors.c daemon/judge/sampler/anchors.h \
	daemon/judge/sampler/battery.c daemon/judge/sampler/battery.h \
	daemon/judge/sampler/census.c daemon/judge/sampler/census.h \
	daemon/judge/sampler/correlation.c daemon/judge/sampler/correlation.h \
	daemon/judge/sampler/draws.c daemon/judge/sampler/draws.h \
	daemon/judge/sampler/histogram.c daemon/judge/sampler/histogram.h \
	daemon/judge/sampler/ks.c daemon/judge/sampler/ks.h \
	daemon/judge/sampler/law.c daemon/judge/sampler/law.h \
	daemon/judge/sampler/misfit.c daemon/judge/sampler/misfit.h \
	daemon/judge/sampler/repeats.c daemon/judge/sampler/repeats.h \
	daemon/judge/sampler/support.c daemon/judge/sampler/support.h \
	daemon/judge/sampler/tails.c daemon/judge/sampler/tails.h \
	daemon/judge/sampler/plan.c

check_PROGRAMS += unit-samplers
TESTS += unit-samplers
unit_samplers_SOURCES = \
	tests/mutants/samplers/sound.c \
	tests/unit/samplers/fixture.c tests/unit/samplers/fixture.h \
	tests/unit/samplers/test_battery.c \
	tests/unit/samplers/test_law.c
unit_samplers_LDADD = $(JUDGE_LIBS) $(CRITERION_LIBS)
