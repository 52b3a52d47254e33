/* opencl.so: runs the kernels of the .cl file that its argument names. See
 * docs/reference/plugins.md. */
#include "kernels/plugins/device_call.h"
#include "kernels/plugins/opencl_device.h"

#include <stdlib.h>

enum { DEFAULT_GROUP_SIZE = 64 };

typedef struct {
    const kv_opencl_device *device;
    keval_call *call;
    cl_kernel kernel;
    keval_whole_args args;
    cl_mem buffers[KEVAL_MAX_TENSORS + 1]; /* the inputs, the outputs, then `args` */
} launch;

static int upload(launch *run, int index, keval_span span) {
    cl_int status;
    cl_mem_flags flags = CL_MEM_READ_WRITE | (span.bytes ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem *buffer = &run->buffers[index];
    *buffer = clCreateBuffer(run->device->context, flags, span.bytes ? span.bytes : 1,
                             span.bytes ? span.base : NULL, &status);
    if (status != CL_SUCCESS)
        return kv_opencl_refuse(run->call, KEVAL_UNAVAILABLE,
                                "can't allocate %zu bytes on the device: OpenCL error %d",
                                (size_t)span.bytes, status);
    return KEVAL_OK;
}

/* A tensor that is in place shares the buffer of the first with its span. */
static int bind_buffer(launch *run, int index) {
    bool is_tensor = index < keval_tensor_count(run->call);
    int owner = is_tensor ? keval_span_owner(run->call, index) : index;
    keval_span span =
        is_tensor ? keval_span_at(run->call, index) : (keval_span){&run->args, sizeof run->args};
    int code = owner == index ? upload(run, index, span) : KEVAL_OK;
    if (code == KEVAL_OK &&
        clSetKernelArg(run->kernel, index, sizeof(cl_mem), &run->buffers[owner]) != CL_SUCCESS)
        return kv_opencl_refuse(run->call, KEVAL_UNAVAILABLE,
                                "the kernel's argument %d must be a pointer to a buffer",
                                index + 1);
    return code;
}

static int bind_arguments(launch *run) {
    int tensors = keval_tensor_count(run->call);
    cl_uint taken = 0;
    clGetKernelInfo(run->kernel, CL_KERNEL_NUM_ARGS, sizeof taken, &taken, NULL);
    if ((int)taken != tensors + 1)
        return kv_opencl_refuse(run->call, KEVAL_UNAVAILABLE,
                                "the kernel takes %u arguments, but %s passes %d: each input, each "
                                "output, and __constant keval_args *",
                                taken, run->call->op, tensors + 1);
    int code = KEVAL_OK;
    for (int i = 0; i <= tensors && code == KEVAL_OK; i++)
        code = bind_buffer(run, i);
    return code;
}

/* One size for every call, since some drivers compile a kernel again for each. */
static size_t group_size(const launch *run) {
    size_t required[3] = {0}, most = 1;
    clGetKernelWorkGroupInfo(run->kernel, run->device->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                             sizeof required, required, NULL);
    clGetKernelWorkGroupInfo(run->kernel, run->device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                             &most, NULL);
    return required[0] ? required[0] : most < DEFAULT_GROUP_SIZE ? most : DEFAULT_GROUP_SIZE;
}

static cl_int execute(const launch *run, size_t count) {
    size_t group = group_size(run), items = (count + group - 1) / group * group;
    cl_event event;
    cl_int status = clEnqueueNDRangeKernel(run->device->queue, run->kernel, 1, NULL, &items, &group,
                                           0, NULL, &event);
    if (status != CL_SUCCESS)
        return status;
    status = clWaitForEvents(1, &event);
    cl_ulong start = 0, end = 0;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    run->call->device_ns = end - start;
    clReleaseEvent(event);
    return status;
}

/* Inputs and canaries come back too, so that the judge sees every stray write. */
static int execute_and_copy_back(const launch *run) {
    size_t count = (size_t)keval_thread_count(run->call);
    cl_int status = count ? execute(run, count) : CL_SUCCESS;
    for (int i = 0; i < keval_tensor_count(run->call) && status == CL_SUCCESS; i++) {
        keval_span span = keval_span_at(run->call, i);
        if (span.bytes && run->buffers[i])
            status = clEnqueueReadBuffer(run->device->queue, run->buffers[i], CL_TRUE, 0,
                                         span.bytes, span.base, 0, NULL, NULL);
    }
    if (status == CL_SUCCESS)
        return KEVAL_OK;
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
        return kv_opencl_refuse(run->call, KEVAL_UNAVAILABLE, "the device is out of memory");
    return kv_opencl_refuse(run->call, KEVAL_FAILED, "the kernel ended with OpenCL error %d",
                            status);
}

int keval_run_v1(keval_call *call) {
    if (!keval_call_fits(call))
        return KEVAL_UNSUPPORTED;
    launch run = {.device = kv_opencl_open(), .call = call};
    if (!run.device)
        return kv_opencl_refuse(
            call, KEVAL_UNAVAILABLE, "no OpenCL device %s",
            getenv("KEVAL_OPENCL_DEVICE")
                ? "matches KEVAL_OPENCL_DEVICE"
                : "was found; install its driver, or pocl-opencl-icd to run on the CPU");
    int code = kv_opencl_find_kernel(run.device, call, &run.kernel);
    if (code != KEVAL_OK)
        return code;
    keval_whole_args_fill(&run.args, call);
    code = bind_arguments(&run);
    if (code == KEVAL_OK)
        code = execute_and_copy_back(&run);
    for (int i = 0; i <= KEVAL_MAX_TENSORS; i++)
        if (run.buffers[i])
            clReleaseMemObject(run.buffers[i]);
    clReleaseKernel(run.kernel);
    return code;
}

const char *keval_describe_v1(const char *argument) {
    (void)argument;
    const kv_opencl_device *device = kv_opencl_open();
    return device ? device->description : "";
}
