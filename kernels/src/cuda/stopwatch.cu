__device__ inline u64 nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// In host memory that the device can see. Peers load these kernels too: see docs/reference/protocol.md.
struct Flags {
    unsigned released;
    unsigned timed_out;
    unsigned cycles;
    unsigned nanoseconds;
};

// Keeps the stream busy until the host has queued the work behind it.
extern "C" __global__ void hold(volatile Flags* flags, u64 timeout_ns) {
    const u64 start = nanoseconds();
    while (!flags->released) {
        if (nanoseconds() - start > timeout_ns) {
            flags->timed_out = 1;
            __threadfence_system();
            return;
        }
    }
}

// Counts one multiprocessor's cycles over a span of real time.
extern "C" __global__ void count_cycles(volatile Flags* flags) {
    constexpr u64 SPAN_NS = 4000;
    // The timer may tick only once a microsecond, so start on a tick.
    const u64 before = nanoseconds();
    u64 start, now;
    do start = nanoseconds(); while (start == before);
    const long long first_cycle = clock64();
    do now = nanoseconds(); while (now - start < SPAN_NS);
    flags->cycles = clock64() - first_cycle;
    flags->nanoseconds = now - start;
}

// Each pass reads all `packs`, and starts elsewhere so that the loads cannot be hoisted. The store keeps
// them from being optimised away, and does not happen if all are zero.
KERNEL read_again(const uint4* x, u32 packs, u32 passes, u32* sink) {
    const u32 stride = gridDim.x * THREADS;
    u32 bits = 0;
    for (u32 pass = 0; pass < passes; ++pass) {
#pragma unroll 4
        for (u32 at = (global_thread() + pass * THREADS) % stride; at < packs; at += stride) {
            // This load passes the L1 cache by.
            const uint4 pack = __ldcg(x + at);
            bits |= pack.x | pack.y | pack.z | pack.w;
        }
    }
    if (bits != 0) *sink = bits;
}
