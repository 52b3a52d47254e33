/* An example CUDA plugin. Copy it with its four headers, and put your kernels in their place.
 *
 *     nvcc -std=c++17 -shared -Xcompiler -fPIC cuda.cu -o mine.so
 *     keval check remainder --plugin ./mine.so
 */
#include "cuda_kernels.cuh"
#include "cuda_mirror.cuh"

#include <string_view>

namespace {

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
    } dtypes[] = {{kDLFloat, 64, find_op<double>},  {kDLFloat, 32, find_op<float>},
                  {kDLFloat, 16, find_op<__half>},  {kDLBfloat, 16, find_op<__nv_bfloat16>},
                  {kDLInt, 64, find_op<int64_t>},   {kDLInt, 32, find_op<int32_t>},
                  {kDLInt, 16, find_op<int16_t>},   {kDLInt, 8, find_op<int8_t>},
                  {kDLUInt, 64, find_op<uint64_t>}, {kDLUInt, 32, find_op<uint32_t>},
                  {kDLUInt, 16, find_op<uint16_t>}, {kDLUInt, 8, find_op<uint8_t>}};
    DLDataType type = keval_job_dtype(call);
    for (const auto &dtype : dtypes)
        if (dtype.code == type.code && dtype.bits == type.bits)
            return dtype.find(call->op);
    return nullptr;
}

} // namespace

int keval_run_v1(keval_call *call) {
    launcher launch = find_launcher(call);
    return launch ? run_on_device(call, launch) : KEVAL_UNSUPPORTED;
}

const char *keval_describe_v1(const char *) {
    return start_device();
}
