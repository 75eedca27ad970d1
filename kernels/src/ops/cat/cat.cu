// Every tensor is taken as rows of bytes: an output row is one row of each input, side by side.
// The table of inputs travels in the kernel's arguments, so a call allocates and uploads nothing.

struct Input {
    const u8* source;
    // Where its bytes start in a row. The entry after the last input holds the end.
    u64 start;
};

template <u32 CAPACITY>
struct Table {
    Input at[CAPACITY];
};

// As in `cuda.rs`.
constexpr u32 TILE_BYTES = 16384;
constexpr u32 ROWS_PER_THREAD = 8;

typedef Pack<u32, 4> Bytes16;

// Calls `copy` with a value of the widest type whose size divides `bits`.
template <typename Copy>
__device__ inline void with_unit(u64 bits, Copy copy) {
    if (bits % 16 == 0) copy(Bytes16());
    else if (bits % 8 == 0) copy(u64());
    else if (bits % 4 == 0) copy(u32());
    else if (bits % 2 == 0) copy(u16());
    else copy(u8());
}

template <typename Unit>
__device__ inline void copy_tile(const u8* from, u8* to, u32 bytes) {
    // All loads of a batch are in flight before its first store. With `__restrict__`, the assembler
    // would mix them to save registers.
    constexpr u32 BATCH = sizeof(Unit) == 16 ? 4 : 8;
    const u32 units = bytes / sizeof(Unit);
    for (u32 first = threadIdx.x; first < units; first += BATCH * THREADS) {
        Unit held[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            if (first + i * THREADS < units) held[i] = ((const Unit*)from)[first + i * THREADS];
        }
#pragma unroll
        for (u32 i = 0; i < BATCH; ++i) {
            if (first + i * THREADS < units) ((Unit*)to)[first + i * THREADS] = held[i];
        }
    }
    const u32 tail = units * sizeof(Unit) + threadIdx.x;
    if (tail < bytes) to[tail] = from[tail];
}

// For few rows. A block copies one tile of one input's row `blockIdx.y`.
__device__ inline void by_tiles(const Input* inputs, u32 count, u8* out, u64 pitch) {
    // One spare tile for each input makes its first tile follow from its start.
    auto first_tile = [&](u32 i) { return inputs[i].start / TILE_BYTES + i; };
    const u32 i = first_where(1, count, [&](u32 i) { return first_tile(i) > blockIdx.x; }) - 1;
    const u64 width = inputs[i + 1].start - inputs[i].start;
    const u64 offset = (blockIdx.x - first_tile(i)) * TILE_BYTES;
    if (offset >= width) return;
    const u8* from = inputs[i].source + blockIdx.y * width + offset;
    u8* to = out + blockIdx.y * pitch + inputs[i].start + offset;
    const u32 bytes = width - offset < TILE_BYTES ? width - offset : TILE_BYTES;
    with_unit(u64(from) | u64(to), [&](auto unit) { copy_tile<decltype(unit)>(from, to, bytes); });
}

// For many rows. Neighbouring threads write neighbouring units however short the inputs' rows are,
// and each keeps its column over several rows, so it looks for its input once.
template <typename Unit>
__device__ inline void by_columns(const Input* inputs, u32 count, u8* out, u64 pitch, u64 rows) {
    const u32 thread = blockIdx.x * THREADS + threadIdx.x;
    const u32 columns = inputs[count].start / sizeof(Unit);
    const u32 row = thread / columns;
    const u64 row_step = (rows + ROWS_PER_THREAD - 1) / ROWS_PER_THREAD;
    if (row >= row_step) return;
    const u64 column = u64(thread % columns) * sizeof(Unit);
    const u32 i = first_where(1, count, [&](u32 i) { return inputs[i].start > column; }) - 1;
    const u64 width = inputs[i + 1].start - inputs[i].start;
    const u8* from = inputs[i].source + row * width + (column - inputs[i].start);
    u8* to = out + row * pitch + column;
    Unit held[ROWS_PER_THREAD];
#pragma unroll
    for (u32 k = 0; k < ROWS_PER_THREAD; ++k) {
        if (row + k * row_step < rows) held[k] = *(const Unit*)(from + k * row_step * width);
    }
#pragma unroll
    for (u32 k = 0; k < ROWS_PER_THREAD; ++k) {
        if (row + k * row_step < rows) *(Unit*)(to + k * row_step * pitch) = held[k];
    }
}

// A launch costs more as its arguments grow, so the table comes in three sizes.
#define CAT(CAPACITY)                                                                           \
    KERNEL cat_tiles_##CAPACITY(const __grid_constant__ Table<CAPACITY> inputs, u32 count,      \
                                u8* out, u64 pitch) {                                           \
        by_tiles(inputs.at, count, out, pitch);                                                 \
    }                                                                                           \
    KERNEL cat_columns_##CAPACITY(const __grid_constant__ Table<CAPACITY> inputs, u32 count,    \
                                  u8* out, u64 pitch, u64 rows, u64 unit_bytes) {               \
        with_unit(unit_bytes, [&](auto unit) {                                                  \
            by_columns<decltype(unit)>(inputs.at, count, out, pitch, rows);                     \
        });                                                                                     \
    }
CAT(32)
CAT(240)
CAT(2000)

// The rival's copy of one input. Sizes are in units.
KERNEL copy_rows(const u8* source, u8* out, u64 width, u64 pitch, u64 total, u64 unit_bytes) {
    const u64 i = global_thread();
    if (i >= total) return;
    with_unit(unit_bytes, [&](auto unit) {
        typedef decltype(unit) Unit;
        ((Unit*)out)[i / width * pitch + i % width] = ((const Unit*)source)[i];
    });
}
