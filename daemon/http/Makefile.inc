noinst_LIBRARIES += libhttp.a
libhttp_a_SOURCES = \
	daemon/http/access.c daemon/http/access.h \
	daemon/http/certificate.c daemon/http/certificate.h \
	daemon/http/exchange.c daemon/http/exchange.h \
	daemon/http/hangups.c \
	daemon/http/info_routes.c \
	daemon/http/job_routes.c \
	daemon/http/linger.c \
	daemon/http/places.c \
	daemon/http/receive.c \
	daemon/http/reply.c \
	daemon/http/router.c \
	daemon/http/routes.h \
	daemon/http/server.c daemon/http/server.h \
	daemon/http/state.h \
	daemon/http/tensor_routes.c

include daemon/http/history/Makefile.inc
