// Row `blockIdx.y` of the grid moves the entries of one input. As for `cat`, the table of inputs travels
// in the kernel's arguments. The structs are as in `cuda.rs`.

struct Input {
    const u32* indptr;
    const u32* indices;
    const void* values;
    u64 batches, nse;
    // Its size and its start along the joined dimension.
    u64 size, start;
    // The entries that the earlier inputs put into each batch of the result.
    u64 first_slot;
};

struct Join {
    // 0 along a batch dimension, and otherwise 1 more than the position among the sparse ones.
    u64 axis;
    // The result's size along the joined dimension, and the product of the batch sizes after that.
    u64 size, inner;
    u64 nse, block, count;
    Input inputs[32];
};

// Along a batch dimension, a batch of the result is one of an input, padded. So its threads cover it all.
__device__ inline u64 slots_of(const Join& join, const Input& input) { return join.axis == 0 ? join.nse : input.nse; }

__device__ inline u64 batch_in_result(const Join& join, const Input& input, u64 batch) {
    if (join.axis > 0) return batch;
    const u64 run = input.size * join.inner;
    return (batch / run * join.size + input.start) * join.inner + batch % run;
}

// A thread's place in an array of shape [batches, slots, width].
struct Place {
    bool is_inside;
    u64 batch, slot, offset;
};

__device__ inline Place place_in(u64 batches, u64 slots, u64 width) {
    const u64 i = global_thread();
    if (i >= batches * slots * width) return {};
    const u64 entry = i / width;
    return {true, entry / slots, entry % slots, i - entry * width};
}

template <typename T>
__device__ inline void join_bcoo(const Join& join, const SparseShape& shape, u32* indices, T* values) {
    const Input& input = join.inputs[blockIdx.y];
    const auto source = [&](Place at, u64 width) { return (at.batch * input.nse + at.slot) * width + at.offset; };
    const auto target = [&](Place at, u64 width) {
        return (batch_in_result(join, input, at.batch) * join.nse + input.first_slot + at.slot) * width + at.offset;
    };
    if (const Place at = place_in(input.batches, slots_of(join, input), join.block); at.is_inside) {
        values[target(at, join.block)] = at.slot < input.nse ? ((const T*)input.values)[source(at, join.block)] : 0;
    }
    if (const Place at = place_in(input.batches, slots_of(join, input), shape.rank); at.is_inside) {
        const u32 padding = shape.sizes[at.offset];
        u32 index = at.slot < input.nse ? input.indices[source(at, shape.rank)] : padding;
        if (at.offset + 1 == join.axis) index = index < input.size ? index + input.start : padding;
        indices[target(at, shape.rank)] = index;
    }
}

// One batch of every input of a BCSR join.
struct Matrices {
    const Join& join;
    u64 batch;
    u32 rows;

    __device__ u32 rows_of(u32 input) const { return join.axis == 1 ? join.inputs[input].size : rows; }
    __device__ const u32* indptr(u32 input) const { return join.inputs[input].indptr + batch * (rows_of(input) + 1ull); }
    __device__ u32 used(u32 input) const { return indptr(input)[rows_of(input)]; }

    template <typename Term>
    __device__ static u32 sum(u32 first, u32 end, Term term) {
        u32 sum = 0;
        for (u32 input = first; input < end; ++input) sum += term(input);
        return sum;
    }

    __device__ u32 used_by(u32 first, u32 end) const { return sum(first, end, [&](u32 i) { return used(i); }); }
    __device__ u32 before_row(u32 row, u32 first, u32 end) const {
        return sum(first, end, [&](u32 i) { return indptr(i)[row]; });
    }

    // Where an input's entry goes. The padding of all inputs comes last.
    __device__ u32 slot(u32 input, u32 entry) const {
        if (join.axis == 0) return entry;
        if (entry >= used(input)) return join.inputs[input].first_slot + entry + used_by(input + 1, join.count);
        if (join.axis == 1) return used_by(0, input) + entry;
        const u32 row = row_of(indptr(input), rows, entry);
        return before_row(row + 1, 0, input) + entry + before_row(row, input + 1, join.count);
    }
};

template <typename T>
__device__ inline void join_bcsr(const Join& join, u32 rows, u32 cols, u32* indptr, u32* indices, T* values) {
    const u32 number = blockIdx.y;
    const Input& input = join.inputs[number];
    if (const Place at = place_in(input.batches, slots_of(join, input), max(join.block, 1ull)); at.is_inside) {
        const Matrices all = {join, at.batch, rows};
        const bool is_used = at.slot < all.used(number);
        const u64 source = at.batch * input.nse + at.slot;
        const u64 target = batch_in_result(join, input, at.batch) * join.nse + all.slot(number, at.slot);
        if (join.block > 0) {
            values[target * join.block + at.offset] = is_used ? ((const T*)input.values)[source * join.block + at.offset] : 0;
        }
        if (at.offset == 0) {
            const u32 size = join.axis == 2 ? input.size : cols, col = is_used ? input.indices[source] : size;
            indices[target] = col < size ? col + (join.axis == 2 ? input.start : 0) : cols;
        }
    }
    const u64 own_rows = join.axis == 1 ? input.size : rows;
    if (const Place at = place_in(input.batches, own_rows + 1, 1); at.is_inside) {
        const Matrices all = {join, at.batch, rows};
        u32* target = indptr + batch_in_result(join, input, at.batch) * (rows + 1ull) + at.slot;
        if (join.axis == 0) *target = all.indptr(number)[at.slot];
        if (join.axis == 1 && (at.slot > 0 || number == 0)) {
            target[input.start] = all.used_by(0, number) + all.indptr(number)[at.slot];
        }
        if (join.axis == 2 && number == 0) *target = all.before_row(at.slot, 0, join.count);
    }
}

#define JOIN(BCOO_NAME, BCSR_NAME, T)                                                                  \
    KERNEL BCOO_NAME(const __grid_constant__ Join join, const __grid_constant__ SparseShape shape,     \
                     u32* indices, T* values) {                                                        \
        join_bcoo(join, shape, indices, values);                                                       \
    }                                                                                                  \
    KERNEL BCSR_NAME(const __grid_constant__ Join join, u32 rows, u32 cols, u32* indptr, u32* indices, \
                     T* values) {                                                                      \
        join_bcsr(join, rows, cols, indptr, indices, values);                                          \
    }
JOIN(join_bcoo_f32, join_bcsr_f32, float)
JOIN(join_bcoo_f64, join_bcsr_f64, double)
