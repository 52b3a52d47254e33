libwire_a_SOURCES += \
	daemon/wire/history/csv.c daemon/wire/history/csv.h \
	daemon/wire/history/export.c daemon/wire/history/export.h \
	daemon/wire/history/export_entry.c daemon/wire/history/export_entry.h \
	daemon/wire/history/junit.c daemon/wire/history/junit.h \
	daemon/wire/history/metrics.c daemon/wire/history/metrics.h \
	daemon/wire/history/ruling.c daemon/wire/history/ruling.h \
	daemon/wire/history/times.c daemon/wire/history/times.h
