// Each block counts in shared memory and adds its counts to the result once. `x` has rows of `n` values,
// and `counts` rows of `bins`. The host defines `VALUE`.

#ifndef VALUE
#define VALUE float
#endif

// As in `cuda.rs`.
constexpr u32 BLOCK = 1024;

constexpr u32 CACHE_SLOTS = 4096;

#define WIDE_KERNEL extern "C" __global__ __launch_bounds__(BLOCK) void

typedef VALUE Value;

// How values become bins, as in `cuda.rs`. An integer is its own bin, and uses none of this.
struct Range {
    double min, max, scale;
};

// A value that falls in no bin gives a number past the last.
template <typename T>
__device__ inline u64 bin_of(T value, const Range& range, u32 bins) {
    if constexpr (T(0.5) == 0) {
        return u64(value);
    } else {
        if (!(value >= T(range.min) && value <= T(range.max))) return ~0ull;
        // Division is slow. A product is as good, unless it lies within its rounding error of an edge.
        const double offset = value - range.min, estimate = offset * range.scale;
        u32 bin = u32(estimate);
        const double rest = estimate - bin;
        if (!(rest > 1e-5 && rest < 1 - 1e-5)) bin = u32(offset * bins / (range.max - range.min));
        return min(bin, bins - 1);
    }
}

// Calls `count` with every value of `x` once across `stride` threads.
template <typename T, typename Count>
__device__ inline void for_each_value(const T* __restrict__ x, u64 n, u64 thread, u64 stride, Count count) {
    constexpr u32 PER_PACK = 16 / sizeof(T), BATCH = 4;
    typedef Pack<T, PER_PACK> Values;
    const u64 head = min(n, (0 - u64(x)) % 16 / sizeof(T));
    const u64 packs = (n - head) / PER_PACK, tail = head + packs * PER_PACK;
    const Values* packed = (const Values*)(x + head);
    for (u64 first = thread; first < packs; first += BATCH * stride) {
        // All loads of a batch are in flight before its first count.
        Values held[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            if (first + i * stride < packs) held[i] = packed[first + i * stride];
        }
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            if (first + i * stride >= packs) break;
#pragma unroll
            for (u32 k = 0; k < PER_PACK; ++k) count(held[i].at[k]);
        }
    }
    if (thread < head) count(x[thread]);
    if (tail + thread < n) count(x[tail + thread]);
}

// Row `blockIdx.y` of the grid counts one window of the bins. A bin has `copies` counters, a power of
// two, in neighbouring banks; with 32, no two lanes of a warp ever meet, whatever the data.
WIDE_KERNEL histogram_windows(const Value* x, u64 n, u32* counts, u32 bins, Range range, u64 first_row,
                              u32 window, u32 copies) {
    extern __shared__ u32 counters[];
    x += (first_row + blockIdx.z) * n;
    counts += (first_row + blockIdx.z) * bins;
    const u32 first_bin = blockIdx.y * window, own_bins = min(window, bins - first_bin);
    for (u32 i = threadIdx.x; i < own_bins * copies; i += BLOCK) counters[i] = 0;
    __syncthreads();
    const u32 copy = threadIdx.x & (copies - 1);
    for_each_value(x, n, global_thread(), u64(gridDim.x) * BLOCK, [&](Value value) {
        const u64 bin = bin_of(value, range, bins) - first_bin;
        if (bin < own_bins) atomicAdd(&counters[u32(bin) * copies + copy], 1u);
    });
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < own_bins; bin += BLOCK) {
        u32 sum = 0;
        // Each lane starts at its own copy, and so in its own bank.
        for (u32 i = 0; i < copies; ++i) sum += counters[bin * copies + ((bin + i) & (copies - 1))];
        // A lone block overwrites, which spares a small call the launch that clears the counts.
        if (gridDim.x == 1) counts[first_bin + bin] = sum;
        else if (sum > 0) atomicAdd(&counts[first_bin + bin], sum);
    }
}

// For too many bins to read `x` once per window. The first bin to reach a slot keeps it, so frequent
// bins are counted in shared memory, and the rare ones, which seldom collide, in global memory.
WIDE_KERNEL histogram_cache(const Value* x, u64 n, u32* counts, u32 bins, Range range, u64 first_row) {
    x += (first_row + blockIdx.z) * n;
    counts += (first_row + blockIdx.z) * bins;
    constexpr u32 FREE = 0xffffffff;
    __shared__ u32 owners[CACHE_SLOTS];
    __shared__ u32 cached[CACHE_SLOTS];
    for (u32 slot = threadIdx.x; slot < CACHE_SLOTS; slot += BLOCK) {
        owners[slot] = FREE;
        cached[slot] = 0;
    }
    __syncthreads();
    for_each_value(x, n, global_thread(), u64(gridDim.x) * BLOCK, [&](Value value) {
        const u64 wide_bin = bin_of(value, range, bins);
        if (wide_bin >= bins) return;
        // Multiplying by the golden ratio spreads bins that lie a power of two apart.
        const u32 bin = wide_bin, slot = bin * 0x9e3779b1u / (FREE / CACHE_SLOTS + 1);
        const u32 owner = atomicCAS(&owners[slot], FREE, bin);
        if (owner == FREE || owner == bin) atomicAdd(&cached[slot], 1u);
        else atomicAdd(&counts[bin], 1u);
    });
    __syncthreads();
    for (u32 slot = threadIdx.x; slot < CACHE_SLOTS; slot += BLOCK) {
        if (cached[slot] > 0) atomicAdd(&counts[owners[slot]], cached[slot]);
    }
}

// For many short rows. Each has a warp, and that has its own counters.
KERNEL histogram_warps(const Value* x, u64 n, u32* counts, u32 bins, Range range, u64 rows) {
    extern __shared__ u32 counters[];
    const u64 row = global_thread() / WARP;
    if (row >= rows) return;
    const u32 lane = threadIdx.x % WARP;
    u32* own = counters + threadIdx.x / WARP * bins;
    for (u32 bin = lane; bin < bins; bin += WARP) own[bin] = 0;
    __syncwarp();
    for_each_value(x + row * n, n, lane, WARP, [&](Value value) {
        const u64 bin = bin_of(value, range, bins);
        if (bin < bins) atomicAdd(&own[bin], 1u);
    });
    __syncwarp();
    for (u32 bin = lane; bin < bins; bin += WARP) counts[row * bins + bin] = own[bin];
}

// The rival.
KERNEL histogram_atomics(const Value* x, u64 n, u32* counts, u32 bins, Range range, u64 rows) {
    const u64 i = global_thread();
    if (i >= rows * n) return;
    const u64 bin = bin_of(x[i], range, bins);
    if (bin < bins) atomicAdd(&counts[(rows == 1 ? 0 : i / n) * bins + bin], 1u);
}
