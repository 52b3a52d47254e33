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

KV_GGML
])

# ggml is often in a prefix of its own, such as a conda environment. The plugin remembers that
# folder, but LD_LIBRARY_PATH can still choose another build of ggml.
AC_DEFUN([KV_GGML], [
AC_ARG_WITH([ggml],
    [AS_HELP_STRING([--with-ggml=PREFIX], [build the ggml plugin against the ggml in PREFIX])])
GGML_LIBS="-lggml -lggml-base"
AS_CASE([$with_ggml], [""|yes|no], [], [/*], [
    GGML_CFLAGS="-isystem $with_ggml/include"
    GGML_LIBS="-L$with_ggml/lib -Wl,--enable-new-dtags,-rpath,$with_ggml/lib $GGML_LIBS"],
    [AC_MSG_ERROR([--with-ggml needs an absolute path])])
have_ggml=no
AS_IF([test "$with_ggml" != no], [
    AC_MSG_CHECKING([for ggml])
    kv_cflags=$CFLAGS kv_libs=$LIBS
    CFLAGS="$CFLAGS $GGML_CFLAGS" LIBS="$GGML_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <ggml-backend.h>]],
        [[ggml_backend_load_all(); return !ggml_softplus(0, ggml_cumsum(0, 0));]])], [have_ggml=yes])
    CFLAGS=$kv_cflags LIBS=$kv_libs
    AC_MSG_RESULT([$have_ggml])
    AS_IF([test -n "$with_ggml" && test $have_ggml = no],
        [AC_MSG_ERROR([--with-ggml needs the headers and libraries of a recent ggml; see config.log])])])
AC_SUBST([GGML_CFLAGS])
AC_SUBST([GGML_LIBS])
AM_CONDITIONAL([HAVE_GGML], [test $have_ggml = yes])
])
