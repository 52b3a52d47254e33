/* Running one launch on copies of a call's tensors: what every CUDA plugin needs. */
#pragma once

#include "device_call.h"

#include <cstdio>
#include <cstdlib>

constexpr unsigned block_size = 256;

static_assert(sizeof(keval_args) + KEVAL_MAX_TENSORS * sizeof(void *) <= 4096,
              "a kernel must be able to take keval_args by value, beside its buffers");

/* `blocks` gives each element of the largest output a thread. `buffers` has the inputs, then the
 * outputs; in place, two of them are the same. */
using launcher = void (*)(unsigned blocks, void *const *buffers, const keval_args *args);

/* The call's whole spans on the device. Canaries and inputs travel both ways, so that the judge
 * sees every stray write. */
struct mirror {
    keval_call *call;
    void *buffers[KEVAL_MAX_TENSORS] = {};
    void *args = nullptr;
    cudaEvent_t start = nullptr, end = nullptr, idle = nullptr;

    ~mirror() {
        for (int i = 0; i < keval_tensor_count(call); i++)
            if (keval_span_owner(call, i) == i)
                cudaFree(buffers[i]);
        cudaFree(args);
        for (cudaEvent_t event : {start, end, idle})
            if (event)
                cudaEventDestroy(event);
    }

    static cudaError_t upload(keval_span span, void **buffer) {
        cudaError_t status = cudaMalloc(buffer, span.bytes);
        return status ? status : cudaMemcpy(*buffer, span.base, span.bytes, cudaMemcpyHostToDevice);
    }

    cudaError_t copy_there(keval_span host_args) {
        cudaError_t status = cudaEventCreate(&start);
        status = status ? status : cudaEventCreate(&end);
        status = status ? status : cudaEventCreate(&idle);
        for (int i = 0; i < keval_tensor_count(call) && !status; i++) {
            buffers[i] = buffers[keval_span_owner(call, i)];
            if (!buffers[i])
                status = upload(keval_span_at(call, i), &buffers[i]);
        }
        return status ? status : upload(host_args, &args);
    }

    /* For a call whose tensors are all in the struct itself. */
    cudaError_t copy_there(keval_args *host_args) {
        return copy_there(keval_span{host_args, sizeof *host_args});
    }

    cudaError_t run(launcher launch, long count) {
        cudaEventRecord(start);
        if (count)
            launch((count + block_size - 1) / block_size, buffers,
                   (const keval_args *)args);
        cudaError_t status = cudaGetLastError();
        cudaEventRecord(end);
        status = status ? status : cudaDeviceSynchronize();
        if (!status)
            call->device_ns = elapsed_ns();
        return status;
    }

    /* `end` doesn't wait for non-blocking streams, and an event after the whole device is idle
     * comes a little late. So that one counts only where it is far later. */
    uint64_t elapsed_ns() {
        constexpr float slack_ms = 0.05F;
        float to_end = 0, to_idle = 0;
        if (cudaEventRecord(idle) || cudaEventSynchronize(idle) ||
            cudaEventElapsedTime(&to_end, start, end) || cudaEventElapsedTime(&to_idle, start, idle))
            return 0;
        return uint64_t((to_idle > to_end + slack_ms ? to_idle : to_end) * 1e6);
    }

    cudaError_t copy_back() {
        cudaError_t status = cudaSuccess;
        for (int i = 0; i < keval_tensor_count(call) && !status; i++) {
            keval_span span = keval_span_at(call, i);
            if (keval_span_owner(call, i) == i)
            status = cudaMemcpy(span.base, buffers[i], span.bytes, cudaMemcpyDeviceToHost);
        }
        return status;
    }
};

inline int refuse(keval_call *call, int code, const char *what, cudaError_t status) {
    snprintf(call->message, sizeof call->message, "%s: %s", what, cudaGetErrorString(status));
    return code;
}

/* Gives the code for keval_run_v1 to return. */
inline int run_on_device(keval_call *call, launcher launch) {
    if (!keval_call_fits(call))
        return KEVAL_UNSUPPORTED;
    if (cudaError_t status = cudaSetDevice(0))
        return refuse(call, KEVAL_UNAVAILABLE, "no usable CUDA device", status);

    keval_whole_args args;
    keval_whole_args_fill(&args, call);
    mirror device{call};
    if (cudaError_t status = device.copy_there({&args, sizeof args}))
        return refuse(call, KEVAL_UNAVAILABLE, "can't copy to the device", status);
    cudaError_t status = device.run(launch, keval_thread_count(call));
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion)
        return refuse(call, KEVAL_UNAVAILABLE, "build with -arch=native", status);
    status = status ? status : device.copy_back();
    return status ? refuse(call, KEVAL_FAILED, "the kernel went wrong", status) : KEVAL_OK;
}

/* Gives the text for keval_describe_v1 to return. Starting the device and compiling the kernels for
 * it belong to loading: left to the first call, they would count toward its time and time-out. */
inline const char *start_device() {
    static char text[320];
    cudaDeviceProp device;
    int driver = 0;
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    if (cudaSetDevice(0) == cudaSuccess && cudaGetDeviceProperties(&device, 0) == cudaSuccess &&
        cudaDriverGetVersion(&driver) == cudaSuccess)
        snprintf(text, sizeof text, "%s, sm_%d%d, CUDA driver %d.%d", device.name, device.major,
                 device.minor, driver / 1000, driver % 1000 / 10);
    return text;
}
