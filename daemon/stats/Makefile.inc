noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	daemon/stats/counts.c daemon/stats/counts.h \
	daemon/stats/kolmogorov.c daemon/stats/kolmogorov.h \
	daemon/stats/rings.c daemon/stats/rings.h

check_PROGRAMS += unit-stats
TESTS += unit-stats
unit_stats_SOURCES = tests/unit/stats/test_distributions.c tests/unit/stats/test_rings.c
unit_stats_LDADD = libstats.a -lm $(CRITERION_LIBS)
