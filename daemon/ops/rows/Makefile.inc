libops_a_SOURCES += \
	daemon/ops/rows/bound.c daemon/ops/rows/bound.h daemon/ops/rows/exact.c \
	daemon/ops/rows/exact.h daemon/ops/rows/extremes.c daemon/ops/rows/matmul.c \
	daemon/ops/rows/matrix_ops.c daemon/ops/rows/moments.c daemon/ops/rows/moments.h \
	daemon/ops/rows/normalisation_ops.c daemon/ops/rows/norms.c daemon/ops/rows/output.c \
	daemon/ops/rows/output.h daemon/ops/rows/pair.c daemon/ops/rows/pair.h \
	daemon/ops/rows/reduction_ops.c daemon/ops/rows/references.h daemon/ops/rows/row.c \
	daemon/ops/rows/row.h daemon/ops/rows/shapes.c daemon/ops/rows/shapes.h \
	daemon/ops/rows/softmax.c daemon/ops/rows/sums.c daemon/ops/rows/tally.c \
	daemon/ops/rows/tally.h daemon/ops/rows/traits.h daemon/ops/rows/walk.c
