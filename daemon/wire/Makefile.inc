noinst_LIBRARIES += libwire.a
libwire_a_SOURCES = \
	daemon/wire/canonical.c \
	daemon/wire/case.c \
	daemon/wire/catalogue.c daemon/wire/catalogue.h \
	daemon/wire/decimal.c daemon/wire/decimal.h \
	daemon/wire/definition.c \
	daemon/wire/document.c daemon/wire/document.h \
	daemon/wire/entry.c daemon/wire/entry.h \
	daemon/wire/expectation.c \
	daemon/wire/field.c daemon/wire/field.h \
	daemon/wire/field_number.c \
	daemon/wire/json.c daemon/wire/json.h \
	daemon/wire/json_parse.c \
	daemon/wire/npy.c daemon/wire/npy.h \
	daemon/wire/offer.c \
	daemon/wire/parts.h \
	daemon/wire/posted.h \
	daemon/wire/problem.c daemon/wire/problem.h \
	daemon/wire/report.c daemon/wire/report.h \
	daemon/wire/request.c daemon/wire/request.h \
	daemon/wire/result.c \
	daemon/wire/suite.c daemon/wire/suite.h \
	daemon/wire/tensor.c \
	daemon/wire/tolerance.c \
	daemon/wire/writer.c daemon/wire/writer.h \
	daemon/wire/writer_number.c

include daemon/wire/history/Makefile.inc

check_PROGRAMS += unit-wire
TESTS += unit-wire
unit_wire_SOURCES = \
	tests/unit/wire/json.c \
	tests/unit/wire/npy.c \
	tests/unit/wire/request.c \
	tests/unit/wire/suite.c \
	tests/unit/wire/support.c tests/unit/wire/support.h
unit_wire_LDADD = libjudge.a $(WIRE_LIBS) $(CRITERION_LIBS)
