AC_INIT([kevald], [0.4.0])
AC_CONFIG_AUX_DIR([m4/aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

: "${CFLAGS=-O3 -g1}"
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_SUBST([ARFLAGS], [cr])

m4_pattern_forbid([^PKG_CHECK_MODULES$])dnl which is left unexpanded where pkg-config is missing
PKG_CHECK_MODULES([MHD], [libmicrohttpd >= 0.9.75])
PKG_CHECK_MODULES([GNUTLS], [gnutls >= 3.6.3])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.14])
PKG_CHECK_MODULES([UV], [libuv >= 1.44])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.40])
PKG_CHECK_MODULES([MPFR], [mpfr >= 4.1])
PKG_CHECK_MODULES([OPENBLAS], [openblas >= 0.3.20])
PKG_CHECK_MODULES([SLEEF], [sleef >= 3.5])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.85])
PKG_CHECK_MODULES([ZIP], [libzip >= 1.7])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5])
PKG_CHECK_MODULES([CRITERION], [criterion], [], [AC_MSG_WARN([make check needs criterion])])
AC_CHECK_FUNC([posix_spawn_file_actions_addclosefrom_np], [],
    [AC_MSG_ERROR([glibc 2.34 or later is needed])])
AC_CHECK_HEADER([linux/landlock.h], [], [AC_MSG_ERROR([the headers of Linux 5.13 or later are needed])])
AC_CHECK_HEADER([dlpack/dlpack.h], [], [AC_MSG_ERROR([DLPack's header is missing])])
AC_CHECK_HEADER([Random123/philox.h], [], [AC_MSG_ERROR([Random123's headers are missing])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

KV_BUILTIN_ISAS
KV_DEVICE_PLUGINS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
