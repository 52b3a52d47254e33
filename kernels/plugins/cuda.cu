/* An example CUDA plugin. Copy it with its three headers, and put your kernels in their place.
 *
 *     nvcc -std=c++17 -shared -Xcompiler -fPIC cuda.cu -o mine.so
 *     keval check remainder --plugin ./mine.so
 */
#include "cuda_kernels.cuh"
#include "device_call.h"

#include <cstdio>
#include <string_view>

namespace {

constexpr unsigned block_size = 256;

/* `buffers` has the inputs, then the output. */
using launcher = void (*)(unsigned blocks, void *const *buffers, const keval_args *args);

template <class Op, class In, class Out = In>
void launch_binary(unsigned blocks, void *const *buffers, const keval_args *args) {
    binary_kernel<Op><<<blocks, block_size>>>((const In *)buffers[0], (const In *)buffers[1],
                                              (Out *)buffers[2], args);
}

template <class T>
void launch_exponential(unsigned blocks, void *const *buffers, const keval_args *args) {
    exponential_kernel<<<blocks, block_size>>>((T *)buffers[0], args);
}

template <class T> launcher find_op(std::string_view op) {
    if (op == "remainder")
        return launch_binary<remainder_op, T>;
    if (op == "true_divide")
        return launch_binary<true_divide_op, T,
                             std::conditional_t<std::is_integral_v<T>, float, T>>;
    if (op == "heaviside")
        return launch_binary<heaviside_op, T>;
    if (op == "pow_scalar")
        return launch_binary<pow_op, T>;
    if constexpr (!std::is_integral_v<T>)
        if (op == "exponential")
            return launch_exponential<T>;
    return nullptr;
}

launcher find_launcher(const keval_call *call) {
    static const struct {
        uint8_t code, bits;
        launcher (*find)(std::string_view);
    } dtypes[] = {{kDLFloat, 64, find_op<double>}, {kDLFloat, 32, find_op<float>},
                  {kDLFloat, 16, find_op<__half>}, {kDLBfloat, 16, find_op<__nv_bfloat16>},
                  {kDLInt, 64, find_op<int64_t>},  {kDLInt, 32, find_op<int32_t>},
                  {kDLInt, 16, find_op<int16_t>},  {kDLInt, 8, find_op<int8_t>},
                  {kDLUInt, 8, find_op<uint8_t>}};
    DLDataType type = keval_job_dtype(call);
    for (const auto &dtype : dtypes)
        if (dtype.code == type.code && dtype.bits == type.bits)
            return dtype.find(call->op);
    return nullptr;
}

/* The call's whole spans on the device. Canaries and inputs travel both ways, so that the judge
 * sees every stray write. */
struct mirror {
    keval_call *call;
    void *buffers[KEVAL_MAX_TENSORS + 1] = {}; /* the inputs, the output, then the arguments */
    cudaEvent_t start = nullptr, end = nullptr;

    ~mirror() {
        for (void *buffer : buffers)
            cudaFree(buffer);
        for (cudaEvent_t event : {start, end})
            if (event)
                cudaEventDestroy(event);
    }

    cudaError_t copy_there(keval_args *args) {
        int tensors = call->input_count + 1;
        cudaError_t status = cudaEventCreate(&start);
        status = status ? status : cudaEventCreate(&end);
        for (int i = 0; i <= tensors && !status; i++) {
            keval_span span = i < tensors ? keval_span_at(call, i) : keval_span{args, sizeof *args};
            status = cudaMalloc(&buffers[i], span.bytes);
            if (!status)
                status = cudaMemcpy(buffers[i], span.base, span.bytes, cudaMemcpyHostToDevice);
        }
        return status;
    }

    cudaError_t run(launcher launch, long count) {
        cudaEventRecord(start);
        if (count)
            launch((count + block_size - 1) / block_size, buffers,
                   (const keval_args *)buffers[call->input_count + 1]);
        cudaError_t status = cudaGetLastError();
        cudaEventRecord(end);
        status = status ? status : cudaDeviceSynchronize();
        float milliseconds = 0;
        if (!status && cudaEventElapsedTime(&milliseconds, start, end) == cudaSuccess)
            call->device_ns = uint64_t(milliseconds * 1e6);
        return status;
    }

    cudaError_t copy_back() {
        cudaError_t status = cudaSuccess;
        for (int i = 0; i <= call->input_count && !status; i++) {
            keval_span span = keval_span_at(call, i);
            status = cudaMemcpy(span.base, buffers[i], span.bytes, cudaMemcpyDeviceToHost);
        }
        return status;
    }
};

int refuse(keval_call *call, int code, const char *what, cudaError_t status) {
    snprintf(call->message, sizeof call->message, "%s: %s", what, cudaGetErrorString(status));
    return code;
}

} // namespace

int keval_run_v1(keval_call *call) {
    launcher launch = find_launcher(call);
    if (!launch)
        return KEVAL_UNSUPPORTED;
    if (cudaError_t status = cudaSetDevice(0))
        return refuse(call, KEVAL_UNAVAILABLE, "no usable CUDA device", status);

    keval_args args;
    keval_args_fill(&args, call);
    mirror device{call};
    if (cudaError_t status = device.copy_there(&args))
        return refuse(call, KEVAL_UNAVAILABLE, "can't copy to the device", status);
    cudaError_t status = device.run(launch, args.count);
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion)
        return refuse(call, KEVAL_UNAVAILABLE, "build with -arch=native", status);
    status = status ? status : device.copy_back();
    return status ? refuse(call, KEVAL_FAILED, "the kernel went wrong", status) : KEVAL_OK;
}

const char *keval_describe_v1(const char *) {
    static char text[320];
    cudaDeviceProp device;
    int driver = 0;
    if (cudaGetDeviceProperties(&device, 0) == cudaSuccess &&
        cudaDriverGetVersion(&driver) == cudaSuccess)
        snprintf(text, sizeof text, "%s, sm_%d%d, CUDA driver %d.%d", device.name, device.major,
                 device.minor, driver / 1000, driver % 1000 / 10);
    return text;
}
