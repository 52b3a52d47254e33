# The device plugins are built where their toolchains are present.
AC_DEFUN([KV_DEVICE_PLUGINS], [
PKG_CHECK_MODULES([OPENCL], [OpenCL], [have_opencl=yes], [have_opencl=no])
AM_CONDITIONAL([HAVE_OPENCL], [test "$have_opencl" = yes])
])
