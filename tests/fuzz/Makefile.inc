fuzz_sources = tests/fuzz/steps.c tests/fuzz/targets.c tests/fuzz/targets.h \
	daemon/backend/outcome.c daemon/http/history/question.c
fuzz_libs = libjobs.a libjudge.a libstore.a $(WIRE_LIBS) $(STORE_LIBS)

check_PROGRAMS += fuzz-replay
TESTS += fuzz-replay
fuzz_replay_SOURCES = tests/fuzz/replay.c $(fuzz_sources)
fuzz_replay_LDADD = $(fuzz_libs) $(CRITERION_LIBS)

# tests/fuzz/run builds this one, with clang.
EXTRA_PROGRAMS += fuzzer
fuzzer_SOURCES = tests/fuzz/libfuzzer.c $(fuzz_sources)
fuzzer_LDFLAGS = -fsanitize=fuzzer
fuzzer_LDADD = $(fuzz_libs)

EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds tests/fuzz/words.dict
