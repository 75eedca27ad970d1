// Sharing a long row of a CSR matrix among the blocks of one launch.
//
// Each row's entries, and then the row itself, are counted as items. The items are cut into spans, and a
// sharer (a block or a warp) looks at the row in which its span starts. If that row is as long as a span,
// the sharer sums its piece of it. The last to finish adds the pieces in order, so the result never varies.

// As in `builtin.rs`.
constexpr u32 MOST_SHARERS = 8192;

// How many sharers of a row have finished. Each is back at 0 when a launch ends, and launches never overlap.
__device__ u32 finished[MOST_SHARERS];

// The row that holds an item, or `rows` past the last. The whole warp must call it.
__device__ inline u32 row_of_item(const u32* __restrict__ indptr, u32 rows, u64 item) {
    u32 low = 0, high = min(item, u64(rows));
    while (low < high) {
        const u32 step = (high - low + WARP - 1) / WARP, row = low + threadIdx.x % WARP * step;
        const u32 passed = __popc(__ballot_sync(ALL_LANES, row < high && indptr[row + 1] + row < item));
        if (passed == 0) break;
        high = min(high, low + passed * step);
        low += (passed - 1) * step + 1;
    }
    return low;
}

struct Piece {
    // The entries.
    u32 start, end;
    // The spans whose sharers have a piece of the same row. There are none for a short row.
    u32 first_span, spans;
};

// The piece of the span with this number, which starts in `row`.
__device__ inline Piece piece_of(const u32* __restrict__ indptr, u32 row, u32 number, u32 span) {
    const u32 start = indptr[row], end = indptr[row + 1], own = number * span - row;
    if (end - start < span) return {};
    const u32 first = (u64(start) + row + span - 1) / span, last = (end + row) / span;
    return {number == first ? start : own, min(end, own + span), first, last - first + 1};
}

// Whether all other sharers of a row have stored their sums. One thread calls it, after a fence.
__device__ inline bool is_last_to_finish(u32 first_sharer, u32 sharers) {
    return atomicInc(&finished[first_sharer], sharers - 1) == sharers - 1;
}
