noinst_LIBRARIES += libjudge.a
libjudge_a_SOURCES = \
	daemon/judge/judge.h daemon/judge/plan.h daemon/judge/random.h

include daemon/judge/rows/Makefile.inc
include daemon/judge/sampler/Makefile.inc
