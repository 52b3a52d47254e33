EXTRA_DIST += tests/api tests/bench

include tests/mutants/elementwise/Makefile.inc
include tests/mutants/rows/Makefile.inc
include tests/mutants/samplers/Makefile.inc
include tests/fuzz/Makefile.inc
