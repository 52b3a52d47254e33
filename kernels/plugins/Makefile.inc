# A plugin is linked as a program named NAME.so. kevald finds those in plugindir by name alone.
PLUGIN_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
plugindir = $(pkglibdir)
plugin_PROGRAMS = example.so

example_so_SOURCES = kernels/plugins/example.c
example_so_CFLAGS = $(PLUGIN_CFLAGS)
example_so_LDFLAGS = -shared
example_so_LDADD = -lm

cuda_headers = kernels/plugins/cuda_kernels.cuh kernels/plugins/cuda_mirror.cuh \
	kernels/plugins/device_args.h kernels/plugins/device_call.h
cuda_sources = kernels/plugins/cuda.cu $(cuda_headers)

examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = kernels/plugins/example.c kernels/plugins/kernels.cl $(cuda_sources)

if HAVE_OPENCL
plugin_PROGRAMS += opencl.so
opencl_so_SOURCES = kernels/plugins/opencl.c \
	kernels/plugins/opencl_device.c kernels/plugins/opencl_device.h
opencl_so_CFLAGS = $(PLUGIN_CFLAGS) $(OPENCL_CFLAGS)
opencl_so_LDFLAGS = -shared
opencl_so_LDADD = $(OPENCL_LIBS)

kernels/plugins/opencl_so-opencl_device.$(OBJEXT): device_args.inc
device_args.inc: $(srcdir)/kernels/plugins/device_args.h
	$(AM_V_GEN)sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@
CLEANFILES += device_args.inc
endif

if HAVE_GGML
plugin_PROGRAMS += ggml.so
ggml_so_SOURCES = kernels/plugins/ggml.c kernels/plugins/ggml_ops.c kernels/plugins/ggml_ops.h \
	kernels/plugins/ggml_work.c kernels/plugins/ggml_work.h
ggml_so_CFLAGS = $(PLUGIN_CFLAGS) $(GGML_CFLAGS)
ggml_so_LDFLAGS = -shared
ggml_so_LDADD = $(GGML_LIBS) -lm
endif

if HAVE_CUDA
NVCC_PLUGIN = $(NVCC) -std=c++17 -shared -Xcompiler -fPIC -I$(srcdir)/kernels/abi $(NVCCFLAGS)
plugin_DATA = cuda.so
cuda.so: $(cuda_sources) kernels/abi/keval/plugin.h
	$(AM_V_GEN)$(NVCC_PLUGIN) $< -o $@
CLEANFILES += cuda.so
endif
