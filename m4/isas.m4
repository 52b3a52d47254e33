# Which instruction sets the built-in kernels are compiled for.
AC_DEFUN([KV_BUILTIN_ISAS], [
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
])
