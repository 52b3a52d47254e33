# Which instruction sets the built-in kernels are compiled for.
AC_DEFUN([KV_BUILTIN_ISAS], [
AS_CASE([$host_cpu], [x86_64|aarch64], [],
    [AC_MSG_ERROR([the built-in kernels need an x86_64 or aarch64 processor, not $host_cpu])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AC_ARG_WITH([avx512], [AS_HELP_STRING([--without-avx512], [leave out the AVX-512 kernels])])
AM_CONDITIONAL([AVX512], [test "$host_cpu" = x86_64 && test "$with_avx512" != no])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
])
