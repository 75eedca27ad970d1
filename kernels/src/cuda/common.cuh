// What the built-in kernels share. It is put in front of each of their sources.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 WARP = 32;
[[maybe_unused]] constexpr u32 ALL_LANES = 0xffffffff;
// The block size of every kernel that does not name its own, as in `builtin.rs`.
constexpr u32 THREADS = 256;
[[maybe_unused]] constexpr u32 WARPS = THREADS / WARP;

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS) void

// `N` elements that move in one instruction.
template <typename T, u32 N>
struct alignas(sizeof(T) * N) Pack {
    T at[N];
};

__device__ inline u64 global_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// The sum over each group of `lanes` neighbours, a power of two. The whole warp must call it.
template <typename T>
__device__ inline T group_sum(T value, u32 lanes) {
    for (u32 step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

struct Scan {
    u32 before;
    u32 total;
};

// The sums of `value` over the earlier threads and over the block. It is also a barrier.
__device__ inline Scan block_scan(u32 value) {
    __shared__ u32 warp_sums[WARPS];
    const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    u32 through = value;
#pragma unroll
    for (u32 step = 1; step < WARP; step *= 2) {
        const u32 earlier = __shfl_up_sync(ALL_LANES, through, step);
        if (lane >= step) through += earlier;
    }
    if (lane == WARP - 1) warp_sums[warp] = through;
    __syncthreads();
    Scan scan = {through - value, 0};
#pragma unroll
    for (u32 other = 0; other < WARPS; ++other) {
        if (other < warp) scan.before += warp_sums[other];
        scan.total += warp_sums[other];
    }
    __syncthreads();
    return scan;
}

// The first of `low..high` for which `reached` holds, or `high`. It holds for all later ones too.
template <typename Reached>
__device__ inline u32 first_where(u32 low, u32 high, Reached reached) {
    while (low < high) {
        const u32 middle = low + (high - low) / 2;
        if (reached(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

// The row of a CSR matrix that holds `entry`.
__device__ inline u32 row_of(const u32* __restrict__ indptr, u32 rows, u32 entry) {
    return first_where(0, rows, [&](u32 row) { return indptr[row + 1] > entry; });
}

// The sizes of a COO tensor's sparse dimensions, as in `builtin.rs`.
struct SparseShape {
    u32 rank;
    u32 sizes[15];
};

// The row-major position of an entry's coordinates.
__device__ inline u64 ravel(const SparseShape& shape, const u32* indices, u64 nnz, u64 entry) {
    u64 position = 0;
    for (u32 dim = 0; dim < shape.rank; ++dim) {
        position = position * shape.sizes[dim] + indices[dim * nnz + entry];
    }
    return position;
}
