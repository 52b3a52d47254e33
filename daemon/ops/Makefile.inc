noinst_LIBRARIES += libops.a
libops_a_SOURCES = \
	daemon/ops/op.h daemon/ops/reference.h

include daemon/ops/rows/Makefile.inc
include daemon/ops/samplers/Makefile.inc
