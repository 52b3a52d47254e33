# Which instruction sets the built-in kernels and the judge's hot loops are compiled for.
AC_DEFUN([KV_BUILTIN_ISAS], [
AS_CASE([$host_cpu], [x86_64|aarch64], [],
    [AC_MSG_ERROR([the built-in kernels need an x86_64 or aarch64 processor, not $host_cpu])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AC_ARG_WITH([avx512], [AS_HELP_STRING([--without-avx512], [leave out the code for AVX-512])])
AM_CONDITIONAL([AVX512], [test "$host_cpu" = x86_64 && test "$with_avx512" != no])
AM_COND_IF([AVX512], [AC_DEFINE([KV_WITH_AVX512])])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
])
