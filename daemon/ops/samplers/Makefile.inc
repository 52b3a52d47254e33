libops_a_SOURCES += \
	daemon/ops/samplers/continuous.c daemon/ops/samplers/discrete.c \
	daemon/ops/samplers/sampler.h daemon/ops/samplers/signatures.c
