# Served at / under their base names.
dashboard_files = \
	$(srcdir)/clients/dashboard/index.html \
	$(srcdir)/clients/dashboard/icon.svg \
	$(srcdir)/clients/dashboard/charts.css \
	$(srcdir)/clients/dashboard/page.css \
	$(srcdir)/clients/dashboard/api.js \
	$(srcdir)/clients/dashboard/case.js \
	$(srcdir)/clients/dashboard/case_parts.js \
	$(srcdir)/clients/dashboard/changes.js \
	$(srcdir)/clients/dashboard/charts.js \
	$(srcdir)/clients/dashboard/definition.js \
	$(srcdir)/clients/dashboard/dom.js \
	$(srcdir)/clients/dashboard/evidence.js \
	$(srcdir)/clients/dashboard/fields.js \
	$(srcdir)/clients/dashboard/format.js \
	$(srcdir)/clients/dashboard/grid.js \
	$(srcdir)/clients/dashboard/job.js \
	$(srcdir)/clients/dashboard/lists.js \
	$(srcdir)/clients/dashboard/main.js \
	$(srcdir)/clients/dashboard/matrix.js \
	$(srcdir)/clients/dashboard/overview.js \
	$(srcdir)/clients/dashboard/progress.js \
	$(srcdir)/clients/dashboard/replay.js \
	$(srcdir)/clients/dashboard/route.js \
	$(srcdir)/clients/dashboard/rulings.js \
	$(srcdir)/clients/dashboard/run.js \
	$(srcdir)/clients/dashboard/slowdowns.js \
	$(srcdir)/clients/dashboard/spec.js \
	$(srcdir)/clients/dashboard/submit.js \
	$(srcdir)/clients/dashboard/targets.js \
	$(srcdir)/clients/dashboard/token.js \
	$(srcdir)/clients/dashboard/trends.js \
	$(srcdir)/clients/dashboard/widgets.js

EXTRA_DIST += $(dashboard_files) clients/dashboard/.eslintrc.json \
	clients/dashboard/tsconfig.json clients/dashboard/types.d.ts
CLEANFILES += dashboard_files.c

dashboard_files.c: $(dashboard_files) $(srcdir)/daemon/base/embed.sh
	$(AM_V_GEN)$(EMBED) kv_dashboard_files $(dashboard_files) >$@.new && mv $@.new $@

noinst_LIBRARIES += libdashboard.a
nodist_libdashboard_a_SOURCES = dashboard_files.c
