include schema/migrations/Makefile.inc

noinst_LIBRARIES += libstore.a
nodist_libstore_a_SOURCES = migrations.c
libstore_a_SOURCES = \
	daemon/store/backup.c daemon/store/backup.h \
	daemon/store/cases.h \
	daemon/store/cases/builds.c \
	daemon/store/cases/cases.c \
	daemon/store/cases/changes.c \
	daemon/store/cases/coverage.c daemon/store/cases/coverage.h \
	daemon/store/cases/flakiness.c daemon/store/cases/flakiness.h \
	daemon/store/cases/follows.c daemon/store/cases/follows.h \
	daemon/store/cases/observations.c daemon/store/cases/observations.h \
	daemon/store/cases/onset.c daemon/store/cases/onset.h \
	daemon/store/cases/pace.c daemon/store/cases/pace.h \
	daemon/store/cases/precedent.c daemon/store/cases/precedent.h \
	daemon/store/cases/standings.c daemon/store/cases/standings.h \
	daemon/store/cases/status.c daemon/store/cases/status.h \
	daemon/store/cases/times.c daemon/store/cases/times.h \
	daemon/store/cases/trends.c daemon/store/cases/trends.h \
	daemon/store/cases/trim.c \
	daemon/store/checkpointer.c daemon/store/checkpointer.h \
	daemon/store/codes.c daemon/store/codes.h \
	daemon/store/counts.c \
	daemon/store/entries.c daemon/store/entries.h \
	daemon/store/file.c daemon/store/file.h \
	daemon/store/filter.c daemon/store/filter.h \
	daemon/store/functions.c daemon/store/functions.h \
	daemon/store/group_names.c daemon/store/group_names.h \
	daemon/store/groups.c daemon/store/groups.h \
	daemon/store/idempotency_keys.c \
	daemon/store/items.h \
	daemon/store/jobs.c \
	daemon/store/ledger/append.c \
	daemon/store/ledger/block.c daemon/store/ledger/block.h \
	daemon/store/ledger/block_rows.c \
	daemon/store/ledger/classes.c daemon/store/ledger/classes.h \
	daemon/store/ledger/criteria.c daemon/store/ledger/criteria.h \
	daemon/store/ledger/details.h \
	daemon/store/ledger/label_strips.c daemon/store/ledger/label_strips.h \
	daemon/store/ledger/numbering.c daemon/store/ledger/numbering.h \
	daemon/store/ledger/orders.c daemon/store/ledger/orders.h \
	daemon/store/ledger/rollups.c daemon/store/ledger/rollups.h \
	daemon/store/ledger/search.c \
	daemon/store/ledger/slices.c \
	daemon/store/ledger/totals.c daemon/store/ledger/totals.h \
	daemon/store/ledger/tree.h \
	daemon/store/ledger/views.c \
	daemon/store/lists/cases.c \
	daemon/store/lists/jobs.c \
	daemon/store/lists/morning.c \
	daemon/store/lists/picks.c daemon/store/lists/picks.h \
	daemon/store/lists/run_sets.c daemon/store/lists/run_sets.h \
	daemon/store/lists/runs.c \
	daemon/store/lists/slowdowns.c \
	daemon/store/lists/targets.c daemon/store/lists/targets.h \
	daemon/store/lookups.c \
	daemon/store/metrics.c \
	daemon/store/query.h \
	daemon/store/records.h \
	daemon/store/reports.c \
	daemon/store/retention.c \
	daemon/store/rows.c daemon/store/rows.h \
	daemon/store/rulings.c daemon/store/rulings.h \
	daemon/store/runs.c \
	daemon/store/selection.c daemon/store/selection.h \
	daemon/store/shards.c \
	daemon/store/sql/db.c daemon/store/sql/db.h \
	daemon/store/sql/hash.c daemon/store/sql/hash.h \
	daemon/store/sql/pending.h \
	daemon/store/store.c daemon/store/store.h \
	daemon/store/transfer.c daemon/store/transfer.h

check_PROGRAMS += unit-store
TESTS += unit-store
unit_store_SOURCES = \
	tests/unit/store/fixture.c tests/unit/store/fixture.h \
	tests/unit/store/history.c tests/unit/store/history.h \
	tests/unit/store/test_arrival.c \
	tests/unit/store/test_faults.c \
	tests/unit/store/test_pace.c \
	tests/unit/store/test_queries.c \
	tests/unit/store/test_runs.c \
	tests/unit/store/test_status.c \
	tests/unit/store/test_store.c \
	tests/unit/store/test_times.c
unit_store_LDADD = $(STORE_LIBS) $(JANSSON_LIBS) $(CRITERION_LIBS)
