noinst_LIBRARIES += libjobs.a
libjobs_a_SOURCES = \
	daemon/jobs/admission.c \
	daemon/jobs/backup.c daemon/jobs/backup.h \
	daemon/jobs/budget.c daemon/jobs/budget.h \
	daemon/jobs/bundle.c daemon/jobs/bundle.h \
	daemon/jobs/caller.h \
	daemon/jobs/cores.c daemon/jobs/cores.h \
	daemon/jobs/crash_notes.c daemon/jobs/crash_notes.h \
	daemon/jobs/disk.c daemon/jobs/disk.h \
	daemon/jobs/download.c daemon/jobs/download.h \
	daemon/jobs/expansion.c \
	daemon/jobs/files.c daemon/jobs/files.h \
	daemon/jobs/holdings.c daemon/jobs/holdings.h \
	daemon/jobs/job.c daemon/jobs/job.h \
	daemon/jobs/job_record.c \
	daemon/jobs/jobs.c daemon/jobs/jobs.h \
	daemon/jobs/joining.c daemon/jobs/joining.h \
	daemon/jobs/judging.c \
	daemon/jobs/labels.c daemon/jobs/labels.h \
	daemon/jobs/lane.c daemon/jobs/lane.h \
	daemon/jobs/load.h \
	daemon/jobs/plans.c daemon/jobs/plans.h \
	daemon/jobs/shrinking.c daemon/jobs/shrinking.h \
	daemon/jobs/recovery.c daemon/jobs/recovery.h \
	daemon/jobs/run.c daemon/jobs/run.h \
	daemon/jobs/run_record.c \
	daemon/jobs/scheduler.c daemon/jobs/scheduler.h \
	daemon/jobs/settings.h \
	daemon/jobs/spool.c daemon/jobs/spool.h \
	daemon/jobs/state.h \
	daemon/jobs/stored.c daemon/jobs/stored.h \
	daemon/jobs/submit.c \
	daemon/jobs/task.h \
	daemon/jobs/ticket.c daemon/jobs/ticket.h \
	daemon/jobs/upkeep.c daemon/jobs/upkeep.h \
	daemon/jobs/upload.c daemon/jobs/upload.h \
	daemon/jobs/waiter.c daemon/jobs/waiter.h

check_PROGRAMS += unit-jobs
TESTS += unit-jobs
unit_jobs_SOURCES = tests/unit/jobs/test_cores.c tests/unit/jobs/test_scheduler.c
unit_jobs_LDADD = libjobs.a $(BASE_LIBS) $(UV_LIBS) $(CRITERION_LIBS)
