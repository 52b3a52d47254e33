# The drivers and the sort are compiled once, and the other kernels once per instruction set.
libbuiltin_a_SOURCES = \
	kernels/builtin/builtin.c \
	kernels/builtin/builtin.h \
	kernels/builtin/kernel.h \
	kernels/builtin/sort.c \
	kernels/builtin/sort.h \
	kernels/builtin/task.c \
	kernels/builtin/drivers/attention.c \
	kernels/builtin/drivers/columns.c \
	kernels/builtin/drivers/columns.h \
	kernels/builtin/drivers/convolution.c \
	kernels/builtin/drivers/depthwise.c \
	kernels/builtin/drivers/depthwise.h \
	kernels/builtin/drivers/elementwise.c \
	kernels/builtin/drivers/loss.c \
	kernels/builtin/drivers/matmul.c \
	kernels/builtin/drivers/operand.c \
	kernels/builtin/drivers/operand.h \
	kernels/builtin/drivers/product.c \
	kernels/builtin/drivers/product.h \
	kernels/builtin/drivers/rows.c \
	kernels/builtin/drivers/rows.h \
	kernels/builtin/drivers/transpose.c \
	kernels/builtin/drivers/transpose.h

builtin_isa_sources = \
	kernels/builtin/convert.c \
	kernels/builtin/lanes32.c \
	kernels/builtin/lanes64.c \
	kernels/builtin/isa/avx.h \
	kernels/builtin/isa/baseline.h \
	kernels/builtin/isa/neon.h \
	kernels/builtin/isa/vector.h \
	kernels/builtin/math/exponential.h \
	kernels/builtin/math/gaussian.h \
	kernels/builtin/math/logarithm.h \
	kernels/builtin/math/philox.h \
	kernels/builtin/math/pieces.h \
	kernels/builtin/math/trigonometric.h \
	kernels/builtin/ops/activations.h \
	kernels/builtin/ops/arithmetic.h \
	kernels/builtin/ops/cast.h \
	kernels/builtin/ops/columns.h \
	kernels/builtin/ops/division.h \
	kernels/builtin/ops/elementary.h \
	kernels/builtin/ops/fold.h \
	kernels/builtin/ops/logic.h \
	kernels/builtin/ops/map.h \
	kernels/builtin/ops/matmul.h \
	kernels/builtin/ops/models.h \
	kernels/builtin/ops/normalisations.h \
	kernels/builtin/ops/power.h \
	kernels/builtin/ops/reductions.h \
	kernels/builtin/ops/samplers.h \
	kernels/builtin/ops/tables.h \
	kernels/builtin/ops/uint64.h

builtin_isa_archives = libbuiltin-scalar.a
libbuiltin_scalar_a_SOURCES = $(builtin_isa_sources)

if X86_64
builtin_isa_archives += libbuiltin-avx2.a
libbuiltin_avx2_a_SOURCES = $(builtin_isa_sources)
libbuiltin_avx2_a_CFLAGS = $(AM_CFLAGS) -DKV_ISA=avx2 -mavx2 -mfma -mf16c
endif

if AVX512
builtin_isa_archives += libbuiltin-avx512.a
libbuiltin_avx512_a_SOURCES = $(builtin_isa_sources)
libbuiltin_avx512_a_CFLAGS = $(AM_CFLAGS) -DKV_ISA=avx512 -mfma -mf16c \
	-mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512
endif

if AARCH64
builtin_isa_archives += libbuiltin-neon.a
libbuiltin_neon_a_SOURCES = $(builtin_isa_sources)
libbuiltin_neon_a_CFLAGS = $(AM_CFLAGS) -DKV_ISA=neon -DKV_ISA_IS_NEON
endif

noinst_LIBRARIES += libbuiltin.a $(builtin_isa_archives)

# The kernels' tables name their drivers, so the linker needs libbuiltin.a on both sides.
builtin_archives = libbuiltin.a $(builtin_isa_archives) libbuiltin.a

check_PROGRAMS += unit-builtin
TESTS += unit-builtin
unit_builtin_SOURCES = \
	tests/unit/builtin/fixture.c \
	tests/unit/builtin/fixture.h \
	tests/unit/builtin/test_accuracy.c \
	tests/unit/builtin/test_columns.c \
	tests/unit/builtin/test_drivers.c \
	tests/unit/builtin/test_exact.c \
	tests/unit/builtin/test_in_place.c \
	tests/unit/builtin/test_mixed.c \
	tests/unit/builtin/test_outputs.c \
	tests/unit/builtin/test_samplers.c
unit_builtin_LDADD = $(BUILTIN_LIBS) $(BASE_LIBS) $(MPFR_LIBS) $(CRITERION_LIBS)

EXTRA_DIST += tests/cross
