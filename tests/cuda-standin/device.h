// The part of CUDA C++ that the stand-in knows. `compile.py` puts it in front of a kernel's source.
#pragma once

#include <math.h>

#include <cstdio>
#include <type_traits>
#include <utility>

#include "block.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static

constexpr int warpSize = standin::WARP;

#define VECTORS(name, T)                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
    struct alignas(16) name##4 { T x, y, z, w; };                             \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

template <typename A, typename B> std::common_type_t<A, B> min(A a, B b) { return b < a ? b : a; }
template <typename A, typename B> std::common_type_t<A, B> max(A a, B b) { return a < b ? b : a; }
template <typename T> T __ldg(const T* address) { return *address; }
template <typename T> T __ldcg(const T* address) { return *address; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline long long clock64() { return standin::cycles(); }
inline void __trap() { standin::trap("it called __trap"); }

inline void __threadfence() { standin::fence(); }
inline void __threadfence_system() {}
inline void __syncthreads() { standin::sync_block(false); }
inline int __syncthreads_count(int vote) { return standin::sync_block(vote).yes; }
inline int __syncthreads_or(int vote) { return standin::sync_block(vote).yes > 0; }
inline int __syncthreads_and(int vote) {
    const standin::Votes votes = standin::sync_block(vote);
    return votes.yes == votes.all;
}
inline void __syncwarp(unsigned mask = ~0u) { standin::sync_warp(mask); }

namespace standin {

#ifdef __aarch64__
typedef __fp16 Half;
#else
typedef _Float16 Half;
#endif

inline unsigned lane() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % WARP;
}

template <typename T>
T shuffle(unsigned mask, T value, unsigned source) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = exchange(mask, bits)[source];
    if (!(mask >> source & 1)) bits = ~uint64_t(0);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

// Threads never overlap, but ThreadSanitizer must see that the access is atomic.
template <typename T, typename Change>
T atomically(T* address, Change change) {
    T old;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    T changed = change(old);
    __atomic_store(address, &changed, __ATOMIC_RELAXED);
    return old;
}

template <auto FUNCTION>
struct Export;

template <typename... Parameters, void (*FUNCTION)(Parameters...)>
struct Export<FUNCTION> {
    static constexpr size_t SIZES[] = {sizeof(Parameters)..., 0};

    template <size_t... I>
    static void call(void** args, std::index_sequence<I...>) {
        FUNCTION(*static_cast<Parameters*>(args[I])...);
    }

    static constexpr Kernel with(unsigned max_threads, unsigned registers, unsigned local_bytes, unsigned shared_bytes) {
        auto run = [](void** args) { call(args, std::index_sequence_for<Parameters...>()); };
        return {run, SIZES, sizeof...(Parameters), max_threads, registers, local_bytes, shared_bytes};
    }
};

}  // namespace standin

template <typename T>
T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width = warpSize) {
    return standin::shuffle(mask, value, standin::lane() / width * width + source % width);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize) {
    const unsigned lane = standin::lane();
    return standin::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize) {
    const unsigned lane = standin::lane();
    return standin::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits, unsigned width = warpSize) {
    const unsigned lane = standin::lane(), source = lane ^ bits;
    return standin::shuffle(mask, value, source / width <= lane / width ? source : lane);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    const uint64_t* votes = standin::exchange(mask, vote != 0);
    unsigned bits = 0;
    for (unsigned lane = 0; lane < standin::WARP; ++lane) bits |= unsigned(votes[lane] == 1) << lane;
    return bits & mask;
}

#define ATOMIC(name, result)                                                \
    template <typename T>                                                   \
    T name(T* address, std::common_type_t<T> value) {                       \
        return standin::atomically(address, [&](T old) { return result; }); \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicOr, old | value)
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)
ATOMIC(atomicExch, value)
#undef ATOMIC

template <typename T>
T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
    return standin::atomically(address, [&](T old) { return old == expected ? value : old; });
}
