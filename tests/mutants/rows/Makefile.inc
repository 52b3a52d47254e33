check_PROGRAMS += rows.so
rows_so_SOURCES = \
	tests/mutants/rows/formulas.c tests/mutants/rows/kernel.h \
	tests/mutants/rows/plugin.c tests/mutants/rows/variants.c
rows_so_CFLAGS = $(PLUGIN_CFLAGS)
rows_so_LDFLAGS = -shared
rows_so_LDADD = libsound.a -lm
