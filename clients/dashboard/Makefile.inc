# Served at / under their base names.
dashboard_files = $(srcdir)/clients/dashboard/index.html

EXTRA_DIST += $(dashboard_files)
CLEANFILES += dashboard_files.c

dashboard_files.c: $(dashboard_files) $(srcdir)/daemon/base/embed.sh
	$(AM_V_GEN)$(EMBED) kv_dashboard_files $(dashboard_files) >$@.new && mv $@.new $@

noinst_LIBRARIES += libdashboard.a
nodist_libdashboard_a_SOURCES = dashboard_files.c
