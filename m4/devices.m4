# The device plugins are built where their toolchains are present.
AC_DEFUN([KV_DEVICE_PLUGINS], [
PKG_CHECK_MODULES([OPENCL], [OpenCL], [have_opencl=yes], [have_opencl=no])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [leave out the CUDA example plugin])])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [its flags, such as -arch=native])
AS_IF([test "$with_cuda" = no], [NVCC=],
      [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])])
AS_IF([test "$with_cuda" = yes && test -z "$NVCC"], [AC_MSG_ERROR([--with-cuda needs nvcc])])
AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
])
