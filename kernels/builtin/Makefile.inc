builtin_archives = libbuiltin.a
noinst_LIBRARIES += libbuiltin.a
libbuiltin_a_SOURCES = kernels/builtin/builtin.h
