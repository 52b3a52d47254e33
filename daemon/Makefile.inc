bin_PROGRAMS += kevald
kevald_SOURCES = \
	daemon/lines.c daemon/lines.h \
	daemon/listener.c daemon/listener.h \
	daemon/machine.c daemon/machine.h \
	daemon/main.c \
	daemon/options.c daemon/options.h \
	daemon/service.c daemon/service.h
kevald_LDADD = libhttp.a libdashboard.a libschema.a $(JOBS_LIBS) $(MHD_LIBS)
