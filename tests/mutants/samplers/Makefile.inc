check_PROGRAMS += samplers.so
samplers_so_SOURCES = \
	tests/mutants/samplers/faulty.c \
	tests/mutants/samplers/kernels.h \
	tests/mutants/samplers/plugin.c \
	tests/mutants/samplers/sound.c
samplers_so_CFLAGS = $(PLUGIN_CFLAGS)
samplers_so_LDFLAGS = -shared
samplers_so_LDADD = libsound.a -lm
