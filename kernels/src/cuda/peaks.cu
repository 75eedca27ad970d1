// Kernels that do nothing but multiply and add. The stores keep the work from being optimised away, and never happen.

// As in `peaks.rs`.
constexpr u32 CHAINS = 16;

template <typename T>
__device__ inline void multiply_add(T factor, u32 passes, u32* sink) {
    T chains[CHAINS];
#pragma unroll
    for (u32 i = 0; i < CHAINS; ++i) chains[i] = threadIdx.x + i;
#pragma unroll 16
    for (u32 pass = 0; pass < passes; ++pass) {
#pragma unroll
        for (u32 i = 0; i < CHAINS; ++i) chains[i] = chains[i] * factor + factor;
    }
    T sum = 0;
#pragma unroll
    for (u32 i = 0; i < CHAINS; ++i) sum += chains[i];
    if (sum < 0) *sink = 1;
}

KERNEL multiply_add_f32(double factor, u32 passes, u32* sink) { multiply_add(float(factor), passes, sink); }
KERNEL multiply_add_f64(double factor, u32 passes, u32* sink) { multiply_add(factor, passes, sink); }
