json_schemas = \
	$(srcdir)/schema/common.json \
	$(srcdir)/schema/definition.json \
	$(srcdir)/schema/history.json \
	$(srcdir)/schema/job-request.json \
	$(srcdir)/schema/job.json \
	$(srcdir)/schema/op.json \
	$(srcdir)/schema/probe.json \
	$(srcdir)/schema/problem.json \
	$(srcdir)/schema/report.json \
	$(srcdir)/schema/run.json \
	$(srcdir)/schema/suite.json

schemadir = $(pkgdatadir)/schema
dist_schema_DATA = $(json_schemas)
nodist_schema_DATA = openapi.json
EXTRA_DIST += schema/bundle.sh schema/openapi.json
CLEANFILES += openapi.json schema_files.c

openapi.json: $(srcdir)/schema/openapi.json $(json_schemas) $(srcdir)/schema/bundle.sh
	$(AM_V_GEN)$(SHELL) $(srcdir)/schema/bundle.sh $(srcdir)/schema >$@.new && mv $@.new $@

schema_files.c: openapi.json $(srcdir)/daemon/base/embed.sh
	$(AM_V_GEN)$(EMBED) kv_schema_files openapi.json $(json_schemas) >$@.new && mv $@.new $@

noinst_LIBRARIES += libschema.a
libschema_a_SOURCES = schema/schema.h
nodist_libschema_a_SOURCES = schema_files.c
