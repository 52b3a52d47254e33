# In order. A released migration never changes: add the next one.
migrations = \
	$(srcdir)/schema/migrations/001-initial.sql \
	$(srcdir)/schema/migrations/002-ledger.sql \
	$(srcdir)/schema/migrations/003-views.sql \
	$(srcdir)/schema/migrations/004-observations.sql
EXTRA_DIST += $(migrations)
CLEANFILES += migrations.c

migrations.c: $(migrations) $(srcdir)/daemon/base/embed.sh
	$(AM_V_GEN)$(EMBED) kv_migrations $(migrations) >$@.new && mv $@.new $@
