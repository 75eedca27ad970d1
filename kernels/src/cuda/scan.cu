constexpr u32 PER_THREAD = 8;

// Each block replaces one row of `counts` with the sums before each count, and notes its total.
KERNEL scan_rows(u32* counts, u32 len, u32* totals) {
    u32* row = counts + u64(blockIdx.x) * len;
    u32 carried = 0;
    for (u32 start = 0; start < len; start += THREADS * PER_THREAD) {
        const u32 first = start + threadIdx.x * PER_THREAD;
        u32 own[PER_THREAD], sum = 0;
#pragma unroll
        for (u32 i = 0; i < PER_THREAD; ++i) {
            own[i] = first + i < len ? row[first + i] : 0;
            sum += own[i];
        }
        const Scan scan = block_scan(sum);
        u32 before = carried + scan.before;
#pragma unroll
        for (u32 i = 0; i < PER_THREAD; ++i) {
            if (first + i < len) row[first + i] = before;
            before += own[i];
        }
        carried += scan.total;
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = carried;
}
