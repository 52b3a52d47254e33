# The sound kernels, with the tensor layer compiled again to be position-independent.
check_LIBRARIES = libsound.a
libsound_a_SOURCES = $(libtensor_a_SOURCES) \
	tests/mutants/elementwise/formulas.h \
	tests/mutants/elementwise/in_double.c \
	tests/mutants/elementwise/in_float.c \
	tests/mutants/elementwise/integers.c \
	tests/mutants/elementwise/sound.c tests/mutants/elementwise/sound.h
libsound_a_CFLAGS = $(PLUGIN_CFLAGS)

check_PROGRAMS += libm.so elementwise.so unruly.so

libm_so_SOURCES = tests/mutants/elementwise/libm.c
libm_so_CFLAGS = $(PLUGIN_CFLAGS)
libm_so_LDFLAGS = -shared
libm_so_LDADD = libsound.a -lm

elementwise_so_SOURCES = \
	tests/mutants/elementwise/gpu.c \
	tests/mutants/elementwise/indexing.c \
	tests/mutants/elementwise/memory.c \
	tests/mutants/elementwise/mutants.c tests/mutants/elementwise/mutants.h \
	tests/mutants/elementwise/values.c \
	tests/mutants/elementwise/variants.c
elementwise_so_CFLAGS = $(PLUGIN_CFLAGS)
elementwise_so_LDFLAGS = -shared
elementwise_so_LDADD = libsound.a -lm

unruly_so_SOURCES = tests/mutants/elementwise/unruly.c
unruly_so_CFLAGS = $(PLUGIN_CFLAGS)
unruly_so_LDFLAGS = -shared
unruly_so_LDADD = libsound.a -lm

EXTRA_DIST += tests/mutants/elementwise/cuda.cu
if HAVE_CUDA
cuda_mutant_sources = tests/mutants/elementwise/cuda.cu $(cuda_headers) kernels/abi/keval/plugin.h
EXTRA_elementwise_so_DEPENDENCIES = cuda_mutants.so cuda_fast_math.so
cuda_mutants.so: $(cuda_mutant_sources)
	$(AM_V_GEN)$(NVCC_PLUGIN) -I$(srcdir) $< -o $@
cuda_fast_math.so: $(cuda_mutant_sources)
	$(AM_V_GEN)$(NVCC_PLUGIN) -I$(srcdir) --use_fast_math $< -o $@
CLEANFILES += cuda_mutants.so cuda_fast_math.so
endif
