// Entries are sorted by their row-major position with a stable radix sort, lowest digit first. A run
// of equal keys then becomes one entry. No block ever waits for another.

// As in `cuda.rs`.
constexpr u32 DIGIT_BITS = 8;
constexpr u32 TILE = 2048;

constexpr u32 DIGITS = 1 << DIGIT_BITS;
constexpr u32 PER_THREAD = TILE / THREADS;
static_assert(DIGITS == THREADS, "each thread looks after one digit");

__device__ inline u32 digit_of(u64 key, u32 shift) { return u32(key >> shift) % DIGITS; }

KERNEL make_keys(const __grid_constant__ SparseShape shape, const u32* indices, u32 nnz, u64* keys,
                 u32* order) {
    const u64 entry = global_thread();
    if (entry >= nnz) return;
    keys[entry] = ravel(shape, indices, nnz, entry);
    order[entry] = entry;
}

// Fills `counts`, of shape [DIGITS, tiles].
KERNEL count_digits(const u64* __restrict__ keys, u32 nnz, u32 shift, u32* __restrict__ counts) {
    __shared__ u32 own[DIGITS];
    const u32 first = blockIdx.x * TILE + threadIdx.x;
    // All loads are in flight before the first count.
    u64 own_keys[PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < PER_THREAD; ++i) {
        own_keys[i] = first + i * THREADS < nnz ? keys[first + i * THREADS] : 0;
    }
    own[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < PER_THREAD; ++i) {
        if (first + i * THREADS < nnz) atomicAdd(&own[digit_of(own_keys[i], shift)], 1u);
    }
    __syncthreads();
    counts[threadIdx.x * gridDim.x + blockIdx.x] = own[threadIdx.x];
}

// The lanes of the warp that hold the same digit.
__device__ inline u32 lanes_with(u32 digit) {
    u32 lanes = ALL_LANES;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
        const bool set = digit >> bit & 1;
        const u32 votes = __ballot_sync(ALL_LANES, set);
        lanes &= set ? votes : ~votes;
    }
    return lanes;
}

// Sorts a tile by one digit in shared memory, so that each digit's keys leave in one piece.
KERNEL scatter_digits(const u64* __restrict__ keys, const u32* __restrict__ order, u32 nnz,
                      u32 shift, const u32* __restrict__ in_earlier_tiles,
                      const u32* __restrict__ totals, u64* __restrict__ sorted_keys,
                      u32* __restrict__ sorted_order) {
    __shared__ u32 warp_counts[WARPS][DIGITS];
    __shared__ u32 tile_to_global[DIGITS];
    __shared__ u64 tile_keys[TILE];
    __shared__ u32 tile_order[TILE];
    const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const u32 first = blockIdx.x * TILE + warp * WARP * PER_THREAD + lane;

    // Past the end, the largest key pads the tile. It stays last, and is never written.
    u64 own_keys[PER_THREAD];
    u32 ranks[PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < PER_THREAD; ++i) {
        own_keys[i] = first + i * WARP < nnz ? keys[first + i * WARP] : ~0ull;
    }
    for (u32 digit = lane; digit < DIGITS; digit += WARP) warp_counts[warp][digit] = 0;
    __syncwarp();

    // A key's rank is the number of earlier keys in its warp with the same digit.
#pragma unroll
    for (u32 i = 0; i < PER_THREAD; ++i) {
        const u32 digit = digit_of(own_keys[i], shift);
        const u32 peers = lanes_with(digit), earlier_peers = peers & ((1u << lane) - 1);
        ranks[i] = warp_counts[warp][digit] + __popc(earlier_peers);
        __syncwarp();
        if (earlier_peers == 0) warp_counts[warp][digit] += __popc(peers);
        __syncwarp();
    }
    __syncthreads();

    // The counts become the place in the tile where each warp's keys of each digit start.
    const u32 digit = threadIdx.x;
    u32 in_tile = 0;
    for (u32 other = 0; other < WARPS; ++other) in_tile += warp_counts[other][digit];
    u32 start = block_scan(in_tile).before;
    const u32 smaller_keys = block_scan(totals[digit]).before;
    tile_to_global[digit] = smaller_keys + in_earlier_tiles[digit * gridDim.x + blockIdx.x] - start;
    for (u32 other = 0; other < WARPS; ++other) {
        const u32 count = warp_counts[other][digit];
        warp_counts[other][digit] = start;
        start += count;
    }
    __syncthreads();

#pragma unroll
    for (u32 i = 0; i < PER_THREAD; ++i) {
        if (first + i * WARP >= nnz) continue;
        const u32 place = warp_counts[warp][digit_of(own_keys[i], shift)] + ranks[i];
        tile_keys[place] = own_keys[i];
        tile_order[place] = order[first + i * WARP];
    }
    __syncthreads();

    const u32 filled = min(TILE, nnz - blockIdx.x * TILE);
    for (u32 place = threadIdx.x; place < filled; place += THREADS) {
        const u32 target = tile_to_global[digit_of(tile_keys[place], shift)] + place;
        sorted_keys[target] = tile_keys[place];
        sorted_order[target] = tile_order[place];
    }
}

__device__ inline bool starts_run(const u64* keys, u32 nnz, u32 at) {
    return at < nnz && (at == 0 || keys[at] != keys[at - 1]);
}

KERNEL count_runs(const u64* keys, u32 nnz, u32* counts) {
    const u32 count = __syncthreads_count(starts_run(keys, nnz, global_thread()));
    if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

// Notes where each run starts, and where the last one ends.
KERNEL find_runs(const u64* keys, u32 nnz, const u32* in_earlier_blocks, u32* starts) {
    const u32 at = global_thread();
    const bool is_start = starts_run(keys, nnz, at);
    const u32 run = in_earlier_blocks[blockIdx.x] + block_scan(is_start).before;
    if (is_start) starts[run] = at;
    if (at == nnz - 1) starts[run + is_start] = nnz;
}

// A thread for each value of the result adds a run in stored order. An entry of no values gets one
// too, for its indices.
template <typename T>
__device__ inline void merge(const u32* starts, const u32* order, u32 runs, u32 rank, u32 nnz,
                             u64 block, const u32* indices, const T* values, u32* out_indices,
                             T* out_values) {
    const u64 i = global_thread(), run = block <= 1 ? i : i / block;
    if (run >= runs) return;
    const u64 offset = block <= 1 ? 0 : i - run * block;
    const u32 start = starts[run], end = starts[run + 1], entry = order[start];
    if (offset == 0) {
        for (u64 dim = 0; dim < rank; ++dim) out_indices[dim * runs + run] = indices[dim * nnz + entry];
    }
    if (block == 0) return;
    T sum = values[entry * block + offset];
    for (u32 at = start + 1; at < end; ++at) sum += values[order[at] * block + offset];
    out_values[i] = sum;
}

#define MERGE(NAME, T)                                                                            \
    KERNEL NAME(const u32* __restrict__ starts, const u32* __restrict__ order, u32 runs,          \
                u32 rank, u32 nnz, u64 block, const u32* __restrict__ indices,                    \
                const T* __restrict__ values, u32* __restrict__ out_indices,                      \
                T* __restrict__ out_values) {                                                     \
        merge(starts, order, runs, rank, nnz, block, indices, values, out_indices, out_values);   \
    }
MERGE(merge_f32, float)
MERGE(merge_f64, double)
