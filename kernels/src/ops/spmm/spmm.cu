// A group of `lanes` threads takes one row of `a`, and each thread one pack of the result's columns,
// so a row of `b` is read in one piece. `lanes` packs make a strip. The first blocks of the grid take
// the long rows, with a warp for each span and strip.

constexpr u32 BATCH = 4;

// Has room for a pack of any type for each thread.
__device__ Pack<double, 2> piece_sums[MOST_SHARERS * WARP];

// The sum over every `step`-th entry from `first` to `end`. Rows of `b` are `packs` apart.
template <typename T, u32 N>
__device__ inline Pack<T, N> strided_sum(const u32* __restrict__ indices,
                                         const T* __restrict__ values,
                                         const Pack<T, N>* __restrict__ b, u32 packs, u32 first,
                                         u32 end, u32 step) {
    Pack<T, N> sum = {};
    for (; first < end; first += BATCH * step) {
        // The loads of a batch overlap: first the entries, then the rows of `b` that they name.
        u32 cols[BATCH];
        T factors[BATCH];
        Pack<T, N> gathered[BATCH] = {};
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            const bool inside = first + i * step < end;
            cols[i] = inside ? indices[first + i * step] : 0;
            factors[i] = inside ? values[first + i * step] : 0;
        }
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            if (first + i * step < end) gathered[i] = b[u64(cols[i]) * packs];
        }
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
#pragma unroll
            for (u32 k = 0; k < N; ++k) sum.at[k] += factors[i] * gathered[i].at[k];
        }
    }
    return sum;
}

// The sum over the groups of a warp, lane by lane.
template <typename T, u32 N>
__device__ inline Pack<T, N> sum_of_groups(Pack<T, N> sum, u32 lanes) {
    for (u32 step = lanes; step < WARP; step *= 2) {
#pragma unroll
        for (u32 k = 0; k < N; ++k) sum.at[k] += __shfl_xor_sync(ALL_LANES, sum.at[k], step);
    }
    return sum;
}

template <typename T, u32 N>
__device__ inline void long_rows(const u32* indptr, const u32* indices, const T* values, u32 rows,
                                 const Pack<T, N>* b, Pack<T, N>* c, u32 packs, u32 lanes,
                                 u32 span, u32 spans) {
    const u32 sharer = global_thread() / WARP, strip = sharer / spans, number = sharer % spans;
    if (strip * lanes >= packs) return;
    const u32 row = row_of_item(indptr, rows, u64(number) * span);
    const Piece piece = piece_of(indptr, row, number, span);
    if (piece.spans == 0) return;
    const u32 groups = WARP / lanes, group = threadIdx.x % WARP / lanes, lane = threadIdx.x % lanes;
    const u32 pack = strip * lanes + lane, end = pack < packs ? piece.end : 0;
    Pack<T, N> sum = sum_of_groups(strided_sum(indices, values, b + pack, packs, piece.start + group, end, groups), lanes);
    if (piece.spans > 1) {
        Pack<T, N>* sums = (Pack<T, N>*)piece_sums + lane;
        const u32 first = strip * spans + piece.first_span;
        if (group == 0) sums[sharer * lanes] = sum;
        __threadfence();
        __syncwarp();
        if (!__ballot_sync(ALL_LANES, threadIdx.x % WARP == 0 && is_last_to_finish(first, piece.spans))) return;
        __threadfence();
        sum = {};
#pragma unroll 4
        for (u32 at = group; at < piece.spans; at += groups) {
#pragma unroll
            for (u32 k = 0; k < N; ++k) sum.at[k] += __ldcg(&sums[(first + at) * lanes].at[k]);
        }
        sum = sum_of_groups(sum, lanes);
    }
    if (group == 0 && pack < packs) c[u64(row) * packs + pack] = sum;
}

template <typename T, u32 N>
__device__ inline void spmm(const u32* indptr, const u32* indices, const T* values, u32 rows,
                            const Pack<T, N>* b, Pack<T, N>* c, u32 packs, u32 lanes, u32 span,
                            u32 spans) {
    const u32 sharing_blocks = (spans * ((packs + lanes - 1) / lanes) + WARPS - 1) / WARPS;
    if (blockIdx.x < sharing_blocks) {
        return long_rows(indptr, indices, values, rows, b, c, packs, lanes, span, spans);
    }
    // Blocks that run together share a strip, which keeps it in the cache.
    const u32 block = blockIdx.x - sharing_blocks;
    const u32 groups = THREADS / lanes, row_blocks = (rows + groups - 1) / groups;
    const u32 row = block % row_blocks * groups + threadIdx.x / lanes;
    const u32 pack = block / row_blocks * lanes + threadIdx.x % lanes;
    if (row >= rows || pack >= packs) return;
    const u32 start = indptr[row], end = indptr[row + 1];
    if (end - start >= span) return;
    c[u64(row) * packs + pack] = strided_sum(indices, values, b + pack, packs, start, end, 1);
}

// Asking for only 4 blocks on a multiprocessor leaves the registers for a whole batch.
#define SPMM(NAME, T, N)                                                                     \
    extern "C" __global__ __launch_bounds__(THREADS, 4) void NAME(                           \
        const u32* __restrict__ indptr, const u32* __restrict__ indices,                     \
        const T* __restrict__ values, u32 rows, const Pack<T, N>* __restrict__ b,            \
        Pack<T, N>* __restrict__ c, u32 packs, u32 lanes, u32 span, u32 spans) {             \
        spmm(indptr, indices, values, rows, b, c, packs, lanes, span, spans);                \
    }
SPMM(spmm_f32, float, 1)
SPMM(spmm_f64, double, 1)
SPMM(spmm_packed_f32, float, 4)
SPMM(spmm_packed_f64, double, 2)
