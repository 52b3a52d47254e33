bin_PROGRAMS += keval-runner
keval_runner_SOURCES = \
	daemon/runner/channel.c daemon/runner/channel.h \
	daemon/runner/children.c daemon/runner/children.h \
	daemon/runner/crash.c daemon/runner/crash.h \
	daemon/runner/main.c \
	daemon/runner/protocol.h \
	daemon/runner/regions.c daemon/runner/regions.h
keval_runner_LDADD = libbase.a -ldl
