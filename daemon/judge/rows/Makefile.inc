libjudge_a_SOURCES += \
	daemon/judge/rows/generate.c daemon/judge/rows/generate.h daemon/judge/rows/plan.c \
	daemon/judge/rows/plan_matmul.c daemon/judge/rows/probes.c daemon/judge/rows/probes.h \
	daemon/judge/rows/recipe.c daemon/judge/rows/recipe.h

check_PROGRAMS += unit-rows
TESTS += unit-rows
unit_rows_SOURCES = \
	tests/unit/judge/cases.c tests/unit/judge/cases.h tests/unit/rows/test_inputs.c \
	tests/unit/rows/test_references.c tests/unit/rows/textbook.c tests/unit/rows/textbook.h
unit_rows_LDADD = $(JUDGE_LIBS) $(CRITERION_LIBS)
