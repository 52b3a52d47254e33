noinst_LIBRARIES += libbackend.a
libbackend_a_SOURCES = \
	daemon/backend/backend.h \
	daemon/backend/buffers.c daemon/backend/buffers.h \
	daemon/backend/capture.c daemon/backend/capture.h \
	daemon/backend/confinement.c daemon/backend/confinement.h \
	daemon/backend/image.c daemon/backend/image.h \
	daemon/backend/outcome.c daemon/backend/outcome.h \
	daemon/backend/plugin.c daemon/backend/plugin.h \
	daemon/backend/process.c daemon/backend/process.h \
	daemon/backend/registry.c daemon/backend/registry.h \
	daemon/backend/session.c
libbackend_a_CPPFLAGS = $(AM_CPPFLAGS) -DKV_PLUGIN_FOLDER='"$(plugindir)"'

check_PROGRAMS += unit-backend
TESTS += unit-backend
unit_backend_SOURCES = \
	tests/unit/backend/buffers_test.c \
	tests/unit/backend/outcome_test.c \
	tests/unit/backend/session_test.c
unit_backend_LDADD = $(BACKEND_LIBS) $(CRITERION_LIBS)
EXTRA_unit_backend_DEPENDENCIES = keval-runner example.so

# For tests/bench/plugins.py. Built on request, as it needs a compiler that defaults to PIE.
EXTRA_PROGRAMS += tuned.so
CLEANFILES += tuned.so
tuned_so_SOURCES = tests/bench/builtin_plugin.c
tuned_so_CFLAGS = $(PLUGIN_CFLAGS)
tuned_so_LDFLAGS = -shared -Wl,--exclude-libs,ALL
tuned_so_LDADD = $(BUILTIN_LIBS) $(BASE_LIBS)

check_PROGRAMS += signatures.so
signatures_so_SOURCES = tests/mutants/signatures.c
signatures_so_CFLAGS = $(PLUGIN_CFLAGS)
signatures_so_LDFLAGS = -shared
signatures_so_LDADD = libsound.a -lm

check_PROGRAMS += cheats.so
cheats_so_SOURCES = tests/mutants/cheats.c
cheats_so_CFLAGS = $(PLUGIN_CFLAGS)
cheats_so_LDFLAGS = -shared
