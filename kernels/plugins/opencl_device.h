/* The OpenCL device, and the user's file built for it. Both last as long as the process. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <keval/plugin.h>

typedef struct {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    char description[256];
} kv_opencl_device;

/* The first whose name contains $KEVAL_OPENCL_DEVICE, a GPU or accelerator before any other. NULL
 * if there is none that works. */
const kv_opencl_device *kv_opencl_open(void);

/* The call's kernel from the file that its argument names, for the caller to release. Returns a
 * KEVAL_ code and, with any but KEVAL_OK, writes the call's message. */
int kv_opencl_find_kernel(const kv_opencl_device *device, keval_call *call, cl_kernel *kernel);

/* Writes the call's message, and returns the code. */
int kv_opencl_refuse(keval_call *call, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
