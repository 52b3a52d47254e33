noinst_LIBRARIES += libbase.a
libbase_a_SOURCES = \
	daemon/base/arena.c daemon/base/arena.h \
	daemon/base/clock.c daemon/base/clock.h \
	daemon/base/embedded.h \
	daemon/base/entropy.c daemon/base/entropy.h \
	daemon/base/error.c daemon/base/error.h \
	daemon/base/executor.h \
	daemon/base/log.c daemon/base/log.h \
	daemon/base/memory.c daemon/base/memory.h \
	daemon/base/sort.c daemon/base/sort.h \
	daemon/base/text.c daemon/base/text.h \
	daemon/base/threads.c daemon/base/threads.h

# $(EMBED) TABLE FILE... prints C source for a table of kv_embedded_file.
EMBED = $(SHELL) $(srcdir)/daemon/base/embed.sh
EXTRA_DIST += daemon/base/embed.sh
