// Each thread owns one entry, so the rows' lengths do not matter. A group of `lanes` threads works
// through its entries together, which reads the rows of `x` and `y` in whole pieces.

// The sum over every `step`-th pack from `first` to `end`, with the loads of two in flight.
template <typename T, u32 N>
__device__ inline T strided_dot(const Pack<T, N>* __restrict__ x, const Pack<T, N>* __restrict__ y,
                                u32 first, u32 end, u32 step) {
    T sum = 0;
    for (; first < end; first += 2 * step) {
        Pack<T, N> left[2] = {x[first]}, right[2] = {y[first]};
        if (first + step < end) {
            left[1] = x[first + step];
            right[1] = y[first + step];
        }
#pragma unroll
        for (u32 k = 0; k < N; ++k) {
            sum += left[0].at[k] * right[0].at[k];
            sum += left[1].at[k] * right[1].at[k];
        }
    }
    return sum;
}

template <typename T, u32 N>
__device__ inline void sddmm(const u32* indptr, const u32* indices, const T* values, u32 rows,
                             u32 nnz, const Pack<T, N>* x, const Pack<T, N>* y, T* out, u32 packs,
                             u32 lanes) {
    const u32 thread = blockIdx.x * THREADS + threadIdx.x, lane = threadIdx.x % lanes;
    // Threads past the end repeat the last entry, as the shuffles need the whole warp.
    const u32 entry = min(thread, nnz - 1);
    const u32 col = indices[entry];
    const T value = values[entry];
    const u32 row = row_of(indptr, rows, entry);
    T dot = 0;
    for (u32 owner = 0; owner < lanes; ++owner) {
        const u64 x_row = __shfl_sync(ALL_LANES, row, owner, lanes);
        const u64 y_row = __shfl_sync(ALL_LANES, col, owner, lanes);
        const T share = strided_dot(x + x_row * packs, y + y_row * packs, lane, packs, lanes);
        const T sum = group_sum(share, lanes);
        if (lane == owner) dot = sum;
    }
    if (thread < nnz) out[thread] = value * dot;
}

#define SDDMM(NAME, T, N)                                                                    \
    KERNEL NAME(const u32* __restrict__ indptr, const u32* __restrict__ indices,             \
                const T* __restrict__ values, u32 rows, u32 nnz,                             \
                const Pack<T, N>* __restrict__ x, const Pack<T, N>* __restrict__ y,          \
                T* __restrict__ out, u32 packs, u32 lanes) {                                 \
        sddmm(indptr, indices, values, rows, nnz, x, y, out, packs, lanes);                  \
    }
SDDMM(sddmm_f32, float, 1)
SDDMM(sddmm_f64, double, 1)
SDDMM(sddmm_packed_f32, float, 4)
SDDMM(sddmm_packed_f64, double, 2)
