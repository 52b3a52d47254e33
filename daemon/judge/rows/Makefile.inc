libjudge_a_SOURCES += \
	daemon/judge/rows/generate.c daemon/judge/rows/generate.h daemon/judge/rows/plan.c \
	daemon/judge/rows/plan_matmul.c daemon/judge/rows/probes.c daemon/judge/rows/probes.h \
	daemon/judge/rows/recipe.c daemon/judge/rows/recipe.h
