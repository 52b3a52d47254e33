# Which instruction sets the built-in kernels are compiled for.
AC_DEFUN([KV_BUILTIN_ISAS], [
AS_CASE([$host_cpu], [x86_64|aarch64], [],
    [AC_MSG_ERROR([the built-in kernels need an x86_64 or aarch64 processor, not $host_cpu])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
])
