/* cuda_mutants.so: true_divide in float32, with the fault that the argument names, or with none.
 * `mul` is always sound, so that a test can see the same plugin recover. */
#include "kernels/plugins/cuda_mirror.cuh"

#include <string_view>

namespace {

/* Long past any test's time-out, but it ends, so a broken test can't hold the device for good. */
constexpr long long hang_cycles = 20'000'000'000;

struct element {
    float *a, *b, *y;
    const keval_args *args;
    long index;

    __device__ bool is_inside() const {
        return index < args->count;
    }
    __device__ float &input(int k) const {
        return (k ? b : a)[keval_input(args, k, index)];
    }
    __device__ float &output() const {
        return y[keval_output(args, index)];
    }
};

__device__ void multiply(element e) {
    if (e.is_inside())
        e.output() = e.input(0) * e.input(1);
}

__device__ void divide(element e) {
    if (e.is_inside())
        e.output() = e.input(0) / e.input(1);
}

__device__ void unmasked_store(element e) {
    divide(e);
    if (!e.is_inside() && e.args->output.rank == 1 && e.args->output.strides[0] == 1)
        e.y[e.args->output.offset + e.index] = 0;
}

__device__ void no_last_block(element e) {
    if (blockIdx.x < e.args->count / blockDim.x)
        divide(e);
}

__device__ void input_as_scratch(element e) {
    divide(e);
    if (e.index == e.args->count - 1)
        e.input(0) = 12345;
}

__device__ void illegal_address(element e) {
    divide(e);
    if (e.index == 1 << 16)
        e.y[1L << 40] = 0;
}

/* Keeps the assembler from narrowing a load to the parts that are used. */
__device__ volatile float unused_sum;

/* Loads four floats at once, as if every tensor were aligned for that. */
__device__ void vector_load(element e) {
    divide(e);
    const keval_layout &a = e.args->inputs[0];
    if (e.index != 0 || a.rank != 1 || a.shape[0] < 4 || a.strides[0] != 1)
        return;
    float4 four = __ldcv((const float4 *)&e.input(0));
    unused_sum = four.x + four.y + four.z + four.w;
}

__device__ void hang(element e) {
    for (long long start = clock64(); clock64() - start < hang_cycles;)
        __nanosleep(1000);
    divide(e);
}

template <void (*act)(element)>
__global__ void kernel(float *a, float *b, float *y, const keval_args *args) {
    act({a, b, y, args, long(blockIdx.x) * blockDim.x + threadIdx.x});
}

template <void (*act)(element), unsigned threads = block_size>
void launch(unsigned blocks, void *const *buffers, const keval_args *args) {
    kernel<act>
        <<<blocks, threads>>>((float *)buffers[0], (float *)buffers[1], (float *)buffers[2], args);
}

const struct {
    std::string_view name;
    launcher launch;
} mutants[] = {{"", launch<divide>},
               {"unmasked_store", launch<unmasked_store>},
               {"no_last_block", launch<no_last_block>},
               {"input_as_scratch", launch<input_as_scratch>},
               {"illegal_address", launch<illegal_address>},
               {"vector_load", launch<vector_load>},
               {"block_too_large", launch<divide, 2048>},
               {"hang", launch<hang>}};

} // namespace

int keval_run_v1(keval_call *call) {
    std::string_view op = call->op;
    DLDataType dtype = keval_job_dtype(call);
    if (dtype.code != kDLFloat || dtype.bits != 32)
        return KEVAL_UNSUPPORTED;
    if (op == "mul")
        return run_on_device(call, launch<multiply>);
    for (const auto &mutant : mutants)
        if (op == "true_divide" && mutant.name == call->argument)
            return run_on_device(call, mutant.launch);
    return KEVAL_UNSUPPORTED;
}

const char *keval_describe_v1(const char *) {
    return start_device();
}
