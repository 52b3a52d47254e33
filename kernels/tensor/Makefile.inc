noinst_LIBRARIES += libtensor.a
libtensor_a_CFLAGS = $(UNROLLED_CFLAGS)
libtensor_a_SOURCES = \
	kernels/tensor/bits.h \
	kernels/tensor/convert.c kernels/tensor/convert.h \
	kernels/tensor/dtype.c kernels/tensor/dtype.h \
	kernels/tensor/halves.c kernels/tensor/halves.h \
	kernels/tensor/layout.c kernels/tensor/layout.h \
	kernels/tensor/number.c kernels/tensor/number.h \
	kernels/tensor/promotion.c kernels/tensor/promotion.h \
	kernels/tensor/view.c kernels/tensor/view.h
