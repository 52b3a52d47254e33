noinst_LIBRARIES += libbackend.a
libbackend_a_SOURCES = \
	daemon/backend/backend.h \
	daemon/backend/buffers.c daemon/backend/buffers.h \
	daemon/backend/capture.c daemon/backend/capture.h \
	daemon/backend/image.c daemon/backend/image.h \
	daemon/backend/outcome.c daemon/backend/outcome.h \
	daemon/backend/plugin.c daemon/backend/plugin.h \
	daemon/backend/process.c daemon/backend/process.h \
	daemon/backend/registry.c daemon/backend/registry.h \
	daemon/backend/session.c
libbackend_a_CPPFLAGS = $(AM_CPPFLAGS) -DKV_PLUGIN_FOLDER='"$(plugindir)"'
