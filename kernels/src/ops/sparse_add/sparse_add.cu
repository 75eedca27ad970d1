// Merges two lists of sorted, distinct entries. Each entry searches the other list for its own position.
// Its place in the sum is then its rank in both, less the pairs of equal entries that come before it.

// Where an entry stands in the other list.
struct Standing {
    u32 before;
    bool has_twin;
};

struct Csr {
    const u32* __restrict__ indptr;
    const u32* __restrict__ indices;
    u32 rows, nnz;

    __device__ Standing standing(u32 entry, const Csr& other) const {
        const u32 row = row_of(indptr, rows, entry), col = indices[entry], end = other.indptr[row + 1];
        const u32 at = first_where(other.indptr[row], end, [&](u32 at) { return other.indices[at] >= col; });
        return {at, at < end && other.indices[at] == col};
    }

    __device__ void copy_indices(u32 entry, u32* out, u32 place, u32) const { out[place] = indices[entry]; }
};

struct Coo {
    const u32* __restrict__ indices;
    u32 rank, nnz;

    // The sign of the difference between two entries' row-major positions.
    __device__ int compare(u32 entry, const Coo& other, u32 others) const {
        for (u64 dim = 0; dim < rank; ++dim) {
            const u32 ours = indices[dim * nnz + entry], theirs = other.indices[dim * other.nnz + others];
            if (ours != theirs) return ours < theirs ? -1 : 1;
        }
        return 0;
    }

    __device__ Standing standing(u32 entry, const Coo& other) const {
        const u32 at = first_where(0, other.nnz, [&](u32 at) { return compare(entry, other, at) <= 0; });
        return {at, at < other.nnz && compare(entry, other, at) == 0};
    }

    __device__ void copy_indices(u32 entry, u32* out, u32 place, u32 total) const {
        for (u64 dim = 0; dim < rank; ++dim) out[dim * total + place] = indices[dim * nnz + entry];
    }
};

// What the first launch learns of each entry of `a`, and of one past the last.
struct alignas(8) Match {
    u32 before;
    u16 earlier_twins_in_block, has_twin;
};

template <typename List>
__device__ inline void match(const List& a, const List& b, Match* matches, u32* twins_in_block) {
    const u32 entry = global_thread();
    const Standing standing = entry < a.nnz ? a.standing(entry, b) : Standing();
    const Scan scan = block_scan(standing.has_twin);
    if (entry <= a.nnz) matches[entry] = {standing.before, u16(scan.before), standing.has_twin};
    if (threadIdx.x == 0) twins_in_block[blockIdx.x] = scan.total;
}

struct Twins {
    const Match* __restrict__ matches;
    const u32* __restrict__ in_earlier_blocks;

    // How many entries of `a` before this one have a twin.
    __device__ u32 before(u32 entry) const {
        return in_earlier_blocks[entry / THREADS] + matches[entry].earlier_twins_in_block;
    }
};

// A thread for each value of `a`, and then of `b`. An entry of no values gets one too, for its indices.
template <typename List, typename T>
__device__ inline void place(const List& a, const T* a_values, const List& b, const T* b_values,
                             u64 block, Twins twins, u32* indices, T* values) {
    const u64 i = global_thread(), number = block <= 1 ? i : i / block;
    const u64 offset = block <= 1 ? 0 : i - number * block;
    if (number >= u64(a.nnz) + b.nnz) return;
    const u32 total = a.nnz + b.nnz - twins.before(a.nnz);
    if (number < a.nnz) {
        const Match match = twins.matches[number];
        const u32 place = number + match.before - twins.before(number);
        if (offset == 0) a.copy_indices(number, indices, place, total);
        if (block == 0) return;
        const T value = a_values[i];
        values[place * block + offset] = match.has_twin ? value + b_values[match.before * block + offset] : value;
    } else {
        const u32 entry = number - a.nnz;
        const Standing standing = b.standing(entry, a);
        if (standing.has_twin) return;
        const u32 place = entry + standing.before - twins.before(standing.before);
        if (offset == 0) b.copy_indices(entry, indices, place, total);
        if (block > 0) values[place * block + offset] = b_values[entry * block + offset];
    }
}

KERNEL match_csr(const u32* a_indptr, const u32* a_indices, u32 a_nnz, const u32* b_indptr,
                 const u32* b_indices, u32 b_nnz, u32 rows, Match* matches, u32* twins_in_block) {
    match(Csr{a_indptr, a_indices, rows, a_nnz}, Csr{b_indptr, b_indices, rows, b_nnz}, matches, twins_in_block);
}

KERNEL match_coo(const u32* a_indices, u32 a_nnz, const u32* b_indices, u32 b_nnz, u32 rank,
                 Match* matches, u32* twins_in_block) {
    match(Coo{a_indices, rank, a_nnz}, Coo{b_indices, rank, b_nnz}, matches, twins_in_block);
}

#define PLACE(CSR_NAME, COO_NAME, T)                                                                  \
    KERNEL CSR_NAME(const u32* a_indptr, const u32* a_indices, const T* a_values, u32 a_nnz,          \
                    const u32* b_indptr, const u32* b_indices, const T* b_values, u32 b_nnz,          \
                    u32 rows, const Match* matches, const u32* in_earlier_blocks, u32* indptr,        \
                    u32* indices, T* values) {                                                        \
        const Twins twins = {matches, in_earlier_blocks};                                             \
        const Csr a = {a_indptr, a_indices, rows, a_nnz}, b = {b_indptr, b_indices, rows, b_nnz};     \
        place(a, a_values, b, b_values, 1, twins, indices, values);                                   \
        if (const u64 row = global_thread(); row <= rows) {                                           \
            indptr[row] = a_indptr[row] + b_indptr[row] - twins.before(a_indptr[row]);                \
        }                                                                                             \
    }                                                                                                 \
    KERNEL COO_NAME(const u32* a_indices, const T* a_values, u32 a_nnz, const u32* b_indices,         \
                    const T* b_values, u32 b_nnz, u32 rank, u64 block, const Match* matches,          \
                    const u32* in_earlier_blocks, u32* indices, T* values) {                          \
        const Coo a = {a_indices, rank, a_nnz}, b = {b_indices, rank, b_nnz};                         \
        place(a, a_values, b, b_values, block, Twins{matches, in_earlier_blocks}, indices, values);   \
    }
PLACE(place_csr_f32, place_coo_f32, float)
PLACE(place_csr_f64, place_coo_f64, double)
