noinst_LIBRARIES += libwire.a
libwire_a_SOURCES = \
	daemon/wire/document.h \
	daemon/wire/json.h \
	daemon/wire/npy.h \
	daemon/wire/report.h \
	daemon/wire/request.h \
	daemon/wire/suite.h
