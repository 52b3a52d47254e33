check_LIBRARIES += librows.a
librows_a_SOURCES = \
	tests/mutants/rows/drivers.c tests/mutants/rows/formulas.c \
	tests/mutants/rows/kernel.h tests/mutants/rows/variants.c
librows_a_CFLAGS = $(PLUGIN_CFLAGS)

check_PROGRAMS += rows.so
rows_so_SOURCES = tests/mutants/rows/plugin.c
rows_so_CFLAGS = $(PLUGIN_CFLAGS)
rows_so_LDFLAGS = -shared
rows_so_LDADD = librows.a libsound.a -lm
