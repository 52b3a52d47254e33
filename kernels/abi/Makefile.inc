kevalincludedir = $(includedir)/keval
kevalinclude_HEADERS = kernels/abi/keval/plugin.h
