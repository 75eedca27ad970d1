// Each block takes the rows that end in one span of the items, so the work is even whatever the rows'
// lengths. Its threads are divided among those rows.

constexpr u32 BATCH = 4;
// A row with more entries than this for each of its threads waits for the whole warp.
constexpr u32 MOST_PER_LANE = 32;

// Has room for either type of value.
__device__ double piece_sums[MOST_SHARERS];

// The sum over every `step`-th entry from `first` to `end`.
template <typename T>
__device__ inline T strided_dot(const u32* __restrict__ indices, const T* __restrict__ values,
                                const T* __restrict__ x, u32 first, u32 end, u32 step) {
    T sum = 0;
    for (; first < end; first += BATCH * step) {
        // The loads of a batch overlap: first the entries, then the elements of `x` that they name.
        u32 cols[BATCH];
        T factors[BATCH], gathered[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            const bool inside = first + i * step < end;
            cols[i] = inside ? indices[first + i * step] : 0;
            factors[i] = inside ? values[first + i * step] : 0;
        }
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) gathered[i] = first + i * step < end ? x[cols[i]] : 0;
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) sum += factors[i] * gathered[i];
    }
    return sum;
}

// It is also a barrier.
template <typename T>
__device__ inline T block_sum(T value) {
    __shared__ T warp_sums[WARPS];
    const T warp_sum = group_sum(value, WARP);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = warp_sum;
    __syncthreads();
    T sum = 0;
    for (u32 warp = 0; warp < WARPS; ++warp) sum += warp_sums[warp];
    __syncthreads();
    return sum;
}

template <typename T>
__device__ inline void short_rows(const u32* indptr, const u32* indices, const T* values,
                                  const T* x, T* y, u32 first_row, u32 end_row) {
    u32 lanes = WARP;
    while (lanes > 1 && u64(end_row - first_row) * lanes > THREADS) lanes /= 2;
    const u32 lane = threadIdx.x & (lanes - 1), shift = __ffs(lanes) - 1;
    for (; first_row < end_row; first_row += THREADS >> shift) {
        const u32 row = first_row + (threadIdx.x >> shift);
        const u32 start = row < end_row ? indptr[row] : 0, end = row < end_row ? indptr[row + 1] : 0;
        const bool waits = lanes < WARP && end - start > MOST_PER_LANE * lanes;
        T sum = group_sum(strided_dot(indices, values, x, start + lane, waits ? 0 : end, lanes), lanes);
        for (u32 left = __ballot_sync(ALL_LANES, waits && lane == 0); left; left &= left - 1) {
            const u32 owner = __ffs(left) - 1, own = threadIdx.x % WARP;
            const u32 from = __shfl_sync(ALL_LANES, start, owner), to = __shfl_sync(ALL_LANES, end, owner);
            const T whole = group_sum(strided_dot(indices, values, x, from + own, to, WARP), WARP);
            if (own == owner) sum = whole;
        }
        if (row < end_row && lane == 0) y[row] = sum;
    }
}

template <typename T>
__device__ inline void long_row(const u32* indices, const T* values, const T* x, T* y, Piece piece) {
    volatile T* sums = (T*)piece_sums;
    const T own = block_sum(strided_dot(indices, values, x, piece.start + threadIdx.x, piece.end, THREADS));
    bool is_last = false;
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = own;
        __threadfence();
        is_last = is_last_to_finish(piece.first_span, piece.spans);
        __threadfence();
    }
    if (!__syncthreads_or(is_last)) return;
    T share = 0;
    for (u32 at = threadIdx.x; at < piece.spans; at += THREADS) share += sums[piece.first_span + at];
    const T sum = block_sum(share);
    if (threadIdx.x == 0) *y = sum;
}

template <typename T>
__device__ inline void spmv(const u32* indptr, const u32* indices, const T* values, u32 rows,
                            const T* x, T* y, u32 span) {
    __shared__ u32 bounds[2];
    if (const u32 warp = threadIdx.x / WARP; warp < 2) {
        const u32 row = row_of_item(indptr, rows, u64(blockIdx.x + warp) * span);
        if (threadIdx.x % WARP == 0) bounds[warp] = row;
    }
    __syncthreads();
    const u32 first_row = bounds[0], end_row = bounds[1];
    const Piece piece = piece_of(indptr, first_row, blockIdx.x, span);
    if (piece.spans > 0) long_row(indices, values, x, y + first_row, piece);
    short_rows(indptr, indices, values, x, y, min(first_row + (piece.spans > 0), end_row), end_row);
}

#define SPMV(NAME, T)                                                                        \
    KERNEL NAME(const u32* __restrict__ indptr, const u32* __restrict__ indices,             \
                const T* __restrict__ values, u32 rows, const T* __restrict__ x,             \
                T* __restrict__ y, u32 span) {                                               \
        spmv(indptr, indices, values, rows, x, y, span);                                     \
    }
SPMV(spmv_f32, float)
SPMV(spmv_f64, double)
