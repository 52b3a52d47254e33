noinst_LIBRARIES += libhttp.a
libhttp_a_SOURCES = \
	daemon/http/access.c daemon/http/access.h \
	daemon/http/certificate.c daemon/http/certificate.h \
	daemon/http/exchange.c daemon/http/exchange.h \
	daemon/http/hangups.c daemon/http/hangups.h \
	daemon/http/info_routes.c \
	daemon/http/job_routes.c \
	daemon/http/linger.c daemon/http/linger.h \
	daemon/http/pools.c daemon/http/pools.h \
	daemon/http/receive.c daemon/http/receive.h \
	daemon/http/reply.c \
	daemon/http/route.h \
	daemon/http/router.c daemon/http/router.h \
	daemon/http/routes.h \
	daemon/http/server.c daemon/http/server.h \
	daemon/http/settings.h \
	daemon/http/state.c daemon/http/state.h \
	daemon/http/stream.h \
	daemon/http/tensor_routes.c

include daemon/http/history/Makefile.inc
