bin_PROGRAMS += kevald
kevald_SOURCES = \
	daemon/credentials.c daemon/credentials.h \
	daemon/lines.c daemon/lines.h \
	daemon/listener.c daemon/listener.h \
	daemon/machine.c daemon/machine.h \
	daemon/main.c \
	daemon/options.c daemon/options.h \
	daemon/service.c daemon/service.h
kevald_LDADD = libhttp.a libdashboard.a libschema.a $(JOBS_LIBS) $(MHD_LIBS) $(GNUTLS_LIBS)

# What the API tests break the daemon with.
check_PROGRAMS += obstacle.so failing_write.so failing_allocation.so
countdown_sources = tests/faults/countdown.c tests/faults/countdown.h

obstacle_so_SOURCES = tests/faults/obstacle.c
obstacle_so_CFLAGS = $(PLUGIN_CFLAGS)
obstacle_so_LDFLAGS = -shared

failing_write_so_SOURCES = tests/faults/failing_write.c $(countdown_sources)
failing_write_so_CFLAGS = $(AM_CFLAGS) -fPIC
failing_write_so_LDFLAGS = -shared

failing_allocation_so_SOURCES = tests/faults/failing_allocation.c $(countdown_sources)
failing_allocation_so_CFLAGS = $(AM_CFLAGS) -fPIC
failing_allocation_so_LDFLAGS = -shared

check_PROGRAMS += errands.so old_landlock.so
errands_so_SOURCES = tests/faults/errands.c
errands_so_CFLAGS = $(PLUGIN_CFLAGS)
errands_so_LDFLAGS = -shared

old_landlock_so_SOURCES = tests/faults/old_landlock.c
old_landlock_so_CFLAGS = $(AM_CFLAGS) -fPIC
old_landlock_so_LDFLAGS = -shared
