noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	daemon/stats/counts.c daemon/stats/counts.h \
	daemon/stats/kolmogorov.c daemon/stats/kolmogorov.h \
	daemon/stats/rings.c daemon/stats/rings.h
