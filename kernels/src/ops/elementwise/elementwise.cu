// A thread makes one pack of the output. The host defines the type `VALUE`, and the pack's length `WIDTH`.

#ifndef VALUE
#define VALUE f16
#define WIDTH 8
#endif

// These need none of CUDA's headers, which may not be installed.
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};
typedef Pack<float, 2> c64;
typedef Pack<double, 2> c128;

template <typename T>
__device__ inline T widened(T value) { return value; }
__device__ inline float widened(bf16 value) { return __uint_as_float(u32(value.bits) << 16); }
__device__ inline float widened(f16 value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

template <typename T>
__device__ inline T plus(T a, T b) { return a + b; }
// Signed sums must wrap.
__device__ inline int plus(int a, int b) { return u32(a) + u32(b); }
__device__ inline long long plus(long long a, long long b) { return u64(a) + u64(b); }
template <typename T>
__device__ inline Pack<T, 2> plus(Pack<T, 2> a, Pack<T, 2> b) { return {a.at[0] + b.at[0], a.at[1] + b.at[1]}; }
__device__ inline f16 plus(f16 a, f16 b) {
    const float wide = widened(a) + widened(b);
    f16 sum;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(sum.bits) : "f"(wide));
    return sum;
}
__device__ inline bf16 plus(bf16 a, bf16 b) {
    const float wide = widened(a) + widened(b);
    const u32 bits = __float_as_uint(wide);
    // To the nearest, and a tie to the even one.
    return {u16(wide != wide ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <typename T>
__device__ inline T rectified(T value) { return widened(value) < decltype(widened(value))() ? T() : value; }
// The host takes no complex numbers for this, but all kernels are compiled for every type.
template <typename T>
__device__ inline Pack<T, 2> rectified(Pack<T, 2> value) { return value; }

typedef VALUE Value;
typedef Pack<Value, WIDTH> Values;

// Where an input's elements lie, by the output's dimensions from the last to the first. As in `cuda.rs`.
struct Spread {
    // 0 if the input has the output's shape.
    u64 rank;
    struct {
        u64 size, stride;
    } dims[15];
};

__device__ inline u64 offset_of(const Spread& spread, u64 position) {
    if (spread.rank == 0) return position;
    u64 offset = 0;
    for (u32 dim = 0; dim + 1 < spread.rank; ++dim) {
        const u64 outer = position / spread.dims[dim].size;
        offset += (position - outer * spread.dims[dim].size) * spread.dims[dim].stride;
        position = outer;
    }
    return offset + position * spread.dims[spread.rank - 1].stride;
}

// What an input gives to the output's pack that starts at `first`.
__device__ inline Values load(const Value* __restrict__ x, const Spread& spread, u64 first) {
    if (spread.rank == 0) return *(const Values*)(x + first);
    const u64 offset = offset_of(spread, first), stride = spread.dims[0].stride;
    const bool is_in_one_row = first % spread.dims[0].size + WIDTH <= spread.dims[0].size;
    if (is_in_one_row && stride == 1 && offset % WIDTH == 0) return *(const Values*)(x + offset);
    Values values;
#pragma unroll
    for (u32 k = 0; k < WIDTH; ++k) {
        values.at[k] = x[is_in_one_row ? offset + k * stride : offset_of(spread, first + k)];
    }
    return values;
}

KERNEL relu(const Value* __restrict__ x, Value* __restrict__ out, u64 n) {
    const u64 first = global_thread() * WIDTH;
    if (first + WIDTH > n) {
        for (u64 i = first; i < n; ++i) out[i] = rectified(x[i]);
        return;
    }
    Values values = *(const Values*)(x + first);
#pragma unroll
    for (u32 k = 0; k < WIDTH; ++k) values.at[k] = rectified(values.at[k]);
    *(Values*)(out + first) = values;
}

KERNEL add(const Value* __restrict__ a, const __grid_constant__ Spread of_a, const Value* __restrict__ b,
           const __grid_constant__ Spread of_b, Value* __restrict__ out, u64 n) {
    const u64 first = global_thread() * WIDTH;
    if (first + WIDTH > n) {
        for (u64 i = first; i < n; ++i) out[i] = plus(a[offset_of(of_a, i)], b[offset_of(of_b, i)]);
        return;
    }
    Values sums = load(a, of_a, first);
    const Values others = load(b, of_b, first);
#pragma unroll
    for (u32 k = 0; k < WIDTH; ++k) sums.at[k] = plus(sums.at[k], others.at[k]);
    *(Values*)(out + first) = sums;
}
