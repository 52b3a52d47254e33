# One make for the whole tree. Each folder's Makefile.inc lists its sources and its unit tests.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/kernels/abi \
	$(MHD_CFLAGS) $(GNUTLS_CFLAGS) $(JANSSON_CFLAGS) $(UV_CFLAGS) $(SQLITE_CFLAGS) $(MPFR_CFLAGS) \
	$(OPENBLAS_CFLAGS) $(SLEEF_CFLAGS) $(XXHASH_CFLAGS) $(CURL_CFLAGS) $(ZIP_CFLAGS) \
	$(SECCOMP_CFLAGS) $(CRITERION_CFLAGS)

# Results must not depend on the compiler, so nothing is fused. Nothing reads errno or the
# floating-point flags after arithmetic, and saying so lets loops vectorise.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wno-psabi $(WERROR) -pthread \
	-ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd

# For the libraries whose short vector loops see every element.
UNROLLED_CFLAGS = $(AM_CFLAGS) -funroll-loops

# There is no BUILT_SOURCES. It would make `all` a second make, which races with other goals.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
CLEANFILES =
TESTS =
EXTRA_DIST = README.md docs

# What each layer links with, from the bottom up.
BASE_LIBS = libbase.a libtensor.a -lm
OPS_LIBS = libops.a libstats.a libmodel.a $(BASE_LIBS) $(MPFR_LIBS) $(OPENBLAS_LIBS)
DEFINITION_LIBS = libdefinition.a $(OPS_LIBS)
BUILTIN_LIBS = $(builtin_archives) $(SLEEF_LIBS)
BACKEND_LIBS = libbackend.a $(BUILTIN_LIBS) libmodel.a $(BASE_LIBS) $(UV_LIBS) $(XXHASH_LIBS)
JUDGE_LIBS = libjudge.a $(BACKEND_LIBS) $(DEFINITION_LIBS)
WIRE_LIBS = libwire.a $(DEFINITION_LIBS) $(JANSSON_LIBS) $(XXHASH_LIBS)
STORE_LIBS = libstore.a libmodel.a $(BASE_LIBS) $(SQLITE_LIBS) $(UV_LIBS) $(XXHASH_LIBS)
JOBS_LIBS = libjobs.a $(JUDGE_LIBS) $(WIRE_LIBS) $(STORE_LIBS)

include kernels/abi/Makefile.inc
include kernels/tensor/Makefile.inc
include kernels/builtin/Makefile.inc
include kernels/plugins/Makefile.inc
include daemon/base/Makefile.inc
include daemon/model/Makefile.inc
include daemon/stats/Makefile.inc
include daemon/ops/Makefile.inc
include daemon/definition/Makefile.inc
include daemon/backend/Makefile.inc
include daemon/runner/Makefile.inc
include daemon/judge/Makefile.inc
include daemon/wire/Makefile.inc
include daemon/store/Makefile.inc
include daemon/jobs/Makefile.inc
include daemon/http/Makefile.inc
include daemon/Makefile.inc
include schema/Makefile.inc
include clients/cli/Makefile.inc
include clients/dashboard/Makefile.inc
include clients/python/Makefile.inc
include tests/Makefile.inc
include deploy/Makefile.inc

# These show or record the version, which reaches them as a flag that make can't see change.
$(kevald_OBJECTS) $(keval_OBJECTS) $(libhttp_a_OBJECTS): $(srcdir)/configure.ac
