/* The CUDA example's kernels: the first five ops, for any element type. */
#pragma once

#include "device_args.h"

#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

/* What an element's arithmetic is done in. */
template <class T> using whole_of = std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, long>;
template <class T>
using value_of = std::conditional_t<std::is_integral_v<T>, whole_of<T>,
                                    std::conditional_t<std::is_same_v<T, double>, double, float>>;

template <class V> __device__ bool is_negative(V value) {
    if constexpr (std::is_signed_v<V>)
        return value < 0;
    else
        return false;
}

struct remainder_op {
    template <class V> __device__ static V apply(V a, V b, const keval_args &) {
        V rest;
        if constexpr (std::is_integral_v<V>)
            rest = b == 0 || (std::is_signed_v<V> && b == V(-1)) ? 0 : a % b;
        else
            rest = fmod(a, b);
        return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
    }
};

struct true_divide_op {
    template <class V> __device__ static auto apply(V a, V b, const keval_args &) {
        if constexpr (std::is_integral_v<V>)
            return float(a) / float(b);
        else
            return a / b;
    }
};

struct heaviside_op {
    template <class V> __device__ static V apply(V x, V at_zero, const keval_args &args) {
        bool propagate_nan = args.integer_params[0];
        return x != x && propagate_nan ? x : x == 0 ? at_zero : V(x > 0);
    }
};

struct pow_op {
    template <class V> __device__ static V apply(V base, V exponent, const keval_args &) {
        if constexpr (std::is_integral_v<V>) {
            if (is_negative(exponent))
                return base == 1 || base == V(-1) ? (exponent % 2 ? base : 1) : 0;
            unsigned long result = 1;
            for (unsigned long factor = base; exponent; exponent /= 2, factor *= factor)
                result *= exponent % 2 ? factor : 1;
            return result;
        } else {
            return pow(base, exponent);
        }
    }
};

__device__ inline long thread_index() {
    return long(blockIdx.x) * blockDim.x + threadIdx.x;
}

/* Out of line, so that it is compiled once rather than into every kernel. */
__device__ __noinline__ long position(const keval_layout &tensor, const keval_args &args) {
    return keval_position(&tensor, &args.output, thread_index());
}

template <class Op, class In, class Out>
__global__ void binary_kernel(const In *a, const In *b, Out *y, const keval_args *args) {
    if (thread_index() >= args->count)
        return;
    value_of<In> first = a[position(args->inputs[0], *args)];
    value_of<In> second = b[position(args->inputs[1], *args)];
    y[position(args->output, *args)] = Out(Op::apply(first, second, *args));
}

/* MurmurHash3's finaliser. */
__device__ inline unsigned long avalanche(unsigned long word) {
    word = (word ^ word >> 33) * 0xff51afd7ed558ccdUL;
    word = (word ^ word >> 33) * 0xc4ceb9fe1a85ec53UL;
    return word ^ word >> 33;
}

template <class T> __global__ void exponential_kernel(T *y, const keval_args *args) {
    if (thread_index() >= args->count)
        return;
    unsigned long word = avalanche(avalanche(args->seed) + thread_index() * 0x9e3779b97f4a7c15UL);
    double uniform = ((word >> 12) + 0.5) * 0x1p-52;
    y[position(args->output, *args)] = T(value_of<T>(-log(uniform) / args->double_params[0]));
}
