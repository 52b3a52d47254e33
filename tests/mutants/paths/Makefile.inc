check_PROGRAMS += paths.so
paths_so_SOURCES = \
	tests/mutants/paths/calls.c \
	tests/mutants/paths/history.c \
	tests/mutants/paths/paths.h \
	tests/mutants/paths/plugin.c \
	tests/mutants/paths/ranking.c \
	tests/mutants/paths/shapes.c \
	tests/mutants/paths/statistics.c \
	tests/mutants/paths/storage.c
paths_so_CFLAGS = $(PLUGIN_CFLAGS)
paths_so_LDFLAGS = -shared
paths_so_LDADD = librows.a libsound.a -lm
