noinst_LIBRARIES += libops.a
libops_a_CFLAGS = $(UNROLLED_CFLAGS)
libops_a_SOURCES = \
	daemon/ops/catalogue.c daemon/ops/limits.c daemon/ops/op.h daemon/ops/reference.h \
	daemon/ops/elementwise/activations.c \
	daemon/ops/elementwise/approximations.c daemon/ops/elementwise/approximations.h \
	daemon/ops/elementwise/arithmetic.c \
	daemon/ops/elementwise/basic.c \
	daemon/ops/elementwise/cast.c \
	daemon/ops/elementwise/comparisons.c \
	daemon/ops/elementwise/division.c \
	daemon/ops/elementwise/elementary.c \
	daemon/ops/elementwise/elementwise.h \
	daemon/ops/elementwise/evaluate.c \
	daemon/ops/elementwise/fast_screens.c daemon/ops/elementwise/fast_screens.h \
	daemon/ops/elementwise/power.c \
	daemon/ops/elementwise/selection.c

include daemon/ops/rows/Makefile.inc
include daemon/ops/samplers/Makefile.inc
