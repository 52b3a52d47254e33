bin_PROGRAMS += keval-runner
keval_runner_SOURCES = \
	daemon/runner/channel.c daemon/runner/channel.h \
	daemon/runner/children.c daemon/runner/children.h \
	daemon/runner/confinement.c daemon/runner/confinement.h \
	daemon/runner/crash.c daemon/runner/crash.h \
	daemon/runner/files.c daemon/runner/files.h \
	daemon/runner/landlock.h \
	daemon/runner/main.c \
	daemon/runner/protocol.h \
	daemon/runner/regions.c daemon/runner/regions.h \
	daemon/runner/system_calls.c daemon/runner/system_calls.h
keval_runner_LDADD = libbase.a $(SECCOMP_LIBS) -ldl
