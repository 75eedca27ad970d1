// Each thread finds where one stored value of `a` belongs. Then a group of `lanes` threads goes through its
// values together, a thread for each column of the output. It adds up the values that follow each other in
// one row of the output, and only then adds to memory. The structs are as in `cuda.rs`.

struct Dim {
    // What a step along it adds to the output's row, and to the position in `b`.
    u64 size, row_stride, b_stride;
};

struct Product {
    // Null, unless the first sparse dimension is compressed.
    const u32* indptr;
    const u32* indices;
    // Of the indices.
    u64 entry_stride, dim_stride;
    u64 n_batch, n_sparse, rank, nse, block, stored, n, free_rank;
    Dim of_a[15], free_of_b[15];
};

constexpr u64 NO_ROW = ~0ull;

struct Target {
    u64 row, in_b;

    __device__ void step(const Dim& dim, u64 index) {
        row += index * dim.row_stride;
        in_b += index * dim.b_stride;
    }

    // Steps to a row-major position among some dimensions.
    __device__ void unravel(const Dim* dims, u32 count, u64 position) {
        for (; count > 1; --count) {
            const u64 outer = position / dims[count - 1].size;
            step(dims[count - 1], position - outer * dims[count - 1].size);
            position = outer;
        }
        if (count > 0) step(dims[0], position);
    }
};

// Padding has `NO_ROW`.
__device__ inline Target target_of(const Product& product, u64 value) {
    const u64 entry = value / product.block, batch = entry / product.nse, slot = entry - batch * product.nse;
    const Dim* sparse = product.of_a + product.n_batch;
    const u32 compressed = product.indptr != nullptr;
    Target target = {};
    for (u32 dim = 0; dim < product.n_sparse; ++dim) {
        const u32 index = dim < compressed
            ? row_of(product.indptr + batch * (sparse[0].size + 1), sparse[0].size, slot)
            : product.indices[entry * product.entry_stride + (dim - compressed) * product.dim_stride];
        if (index >= sparse[dim].size) return {NO_ROW, 0};
        target.step(sparse[dim], index);
    }
    target.unravel(product.of_a, product.n_batch, batch);
    target.unravel(sparse + product.n_sparse, product.rank - product.n_batch - product.n_sparse, value - entry * product.block);
    return target;
}

template <typename T>
__device__ inline void dot_general(const Product& product, const T* values, const T* b, T* out, u32 lanes, u32 run) {
    constexpr u32 BATCH = 8;
    // A group takes `run` values, so that a small product still has many groups.
    const u32 lane = threadIdx.x % lanes;
    const u64 value = global_thread() / lanes * run + lane;
    const bool has_value = lane < run && value < product.stored;
    const T own_factor = has_value ? values[value] : 0;
    const Target own = has_value ? target_of(product, value) : Target{NO_ROW, 0};
    for (u64 first = blockIdx.y * lanes; first < product.n; first += gridDim.y * lanes) {
        const u64 column = first + lane;
        Target along = {};
        along.unravel(product.free_of_b, product.free_rank, column);
        u64 row = NO_ROW;
        T sum = 0;
        for (u32 owner = 0; owner < run; owner += BATCH) {
            // All loads of a batch are in flight before its first sum.
            u64 rows[BATCH];
            T terms[BATCH];
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) {
                rows[i] = __shfl_sync(ALL_LANES, own.row, owner + i, lanes);
                if (owner + i >= run || column >= product.n) rows[i] = NO_ROW;
                const u64 in_b = __shfl_sync(ALL_LANES, own.in_b, owner + i, lanes);
                terms[i] = rows[i] == NO_ROW ? 0 : b[in_b + along.in_b];
            }
#pragma unroll
            for (u32 i = 0; i < BATCH; ++i) {
                const T factor = __shfl_sync(ALL_LANES, own_factor, owner + i, lanes);
                if (rows[i] == NO_ROW) continue;
                if (rows[i] != row) {
                    if (row != NO_ROW) atomicAdd(&out[row * product.n + column], sum);
                    row = rows[i];
                    sum = 0;
                }
                sum += factor * terms[i];
            }
        }
        if (row != NO_ROW) atomicAdd(&out[row * product.n + column], sum);
    }
}

// Asking for only 2 blocks on a multiprocessor leaves the registers for a whole batch.
#define DOT_GENERAL(NAME, T)                                                                  \
    extern "C" __global__ __launch_bounds__(THREADS, 2) void NAME(                            \
        const __grid_constant__ Product product, const T* __restrict__ values,                \
        const T* __restrict__ b, T* __restrict__ out, u32 lanes, u32 run) {                   \
        dot_general(product, values, b, out, lanes, run);                                     \
    }
DOT_GENERAL(dot_general_f32, float)
DOT_GENERAL(dot_general_f64, double)
