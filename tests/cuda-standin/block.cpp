// Runs a grid: one block after another, with a fiber for each thread.
//
// A warp runs as far as it can before the next one starts, and every other block takes its threads
// backwards, so a missing barrier tends to change the result. ThreadSanitizer is told of the fibers and
// the barriers; this file is never instrumented, so it sees only the kernels' own accesses.

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "driver.h"

extern "C" {
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace standin {

void* dynamic_shared;

namespace {

constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10;

struct Fiber {
    void* jump[5];
    void* sanitizer_fiber;
};

enum class State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };

struct Thread {
    Fiber fiber;
    bool started;
    State state;
    dim3 index;
    unsigned mask;
    uint64_t value;
    unsigned block_barriers, warp_barriers;
};

// An address through which ThreadSanitizer learns of an ordering. Barriers alternate between two, or
// a thread that has reached the next barrier would order its accesses for one still leaving this one.
using Edge = uint64_t;
Edge fence_edge, block_start, block_end, block_edges[2], warp_edges[MAX_THREADS / WARP][2];

Fiber scheduler;
Thread threads[MAX_THREADS];
Thread* current;
uint64_t exchanged[WARP];
Votes votes;
const Kernel* kernel;
void** args;
const char* failure;
std::vector<const volatile void*> declared_shared;

void release(Edge& edge) {
    if (__tsan_release) __tsan_release(&edge);
}

void acquire(Edge& edge) {
    if (__tsan_acquire) __tsan_acquire(&edge);
}

[[noreturn]] void thread_main();

// Unlike `swapcontext`, the built-in jumps make no system call, and no sanitizer intercepts them.
[[gnu::noinline]] void enter(Fiber& fiber, bool started) {
    constexpr unsigned NO_ORDERING = 1;
    if (started) {
        if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(fiber.sanitizer_fiber, NO_ORDERING);
        __builtin_longjmp(fiber.jump, 1);
    }
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_stack.ss_sp =
        mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (context.uc_stack.ss_sp == MAP_FAILED) std::abort();
    makecontext(&context, thread_main, 0);
    if (__tsan_create_fiber) {
        fiber.sanitizer_fiber = __tsan_create_fiber(0);
        __tsan_switch_to_fiber(fiber.sanitizer_fiber, NO_ORDERING);
    }
    setcontext(&context);
}

[[gnu::noinline]] void switch_fiber(Fiber& from, Fiber& to, bool started) {
    if (!__builtin_setjmp(from.jump)) enter(to, started);
}

void wait_as(State state) {
    current->state = state;
    switch_fiber(current->fiber, scheduler, true);
}

void thread_main() {
    for (;;) {
        acquire(block_start);
        kernel->run(args);
        release(block_end);
        wait_as(State::DONE);
    }
}

void resume(Thread& thread) {
    current = &thread;
    threadIdx = thread.index;
    switch_fiber(scheduler, thread.fiber, std::exchange(thread.started, true));
    current = nullptr;
}

// Lets one set of lanes go on that have all reached a warp-wide call, if there is one.
bool open_warp_barrier(Thread* lanes, unsigned count) {
    for (const Thread* first = lanes; first < lanes + count; ++first) {
        if (first->state != State::AT_WARP_BARRIER) continue;
        const unsigned mask = first->mask;
        auto takes_part = [&](unsigned lane) {
            return lane < count && mask >> lane & 1 && lanes[lane].state != State::DONE;
        };
        bool complete = takes_part(first - lanes);
        for (unsigned lane = 0; lane < count && complete; ++lane) {
            const bool waits = lanes[lane].state == State::AT_WARP_BARRIER && lanes[lane].mask == mask;
            complete = waits || !takes_part(lane);
        }
        if (!complete) continue;
        for (unsigned lane = 0; lane < WARP; ++lane) {
            exchanged[lane] = takes_part(lane) ? lanes[lane].value : ~uint64_t(0);
            if (takes_part(lane)) lanes[lane].state = State::READY;
        }
        return true;
    }
    return false;
}

void run_warp(Thread* lanes, unsigned count, bool backwards) {
    do {
        for (unsigned i = 0; i < count && !failure; ++i) {
            Thread& thread = lanes[backwards ? count - 1 - i : i];
            if (thread.state == State::READY) resume(thread);
        }
    } while (!failure && open_warp_barrier(lanes, count));
}

// Lets the threads at `__syncthreads` go on, if there are any.
bool open_block_barrier(unsigned count) {
    votes = {0, 0};
    for (Thread* thread = threads; thread < threads + count; ++thread) {
        if (thread->state == State::AT_WARP_BARRIER) failure = "a warp waits for a lane in vain";
        if (thread->state != State::AT_BLOCK_BARRIER) continue;
        votes.yes += thread->value;
        votes.all += 1;
        thread->state = State::READY;
    }
    return votes.all > 0;
}

void run_block(bool backwards) {
    const unsigned count = blockDim.x * blockDim.y * blockDim.z, warps = (count + WARP - 1) / WARP;
    for (unsigned i = 0; i < count; ++i) {
        threads[i].state = State::READY;
        threads[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
        threads[i].block_barriers = threads[i].warp_barriers = 0;
    }
    declared_shared.clear();
    release(block_start);
    do {
        for (unsigned i = 0; i < warps; ++i) {
            const unsigned first = WARP * (backwards ? warps - 1 - i : i);
            run_warp(threads + first, std::min(WARP, count - first), backwards);
        }
    } while (!failure && open_block_barrier(count));
    acquire(block_end);
}

}  // namespace

const char* run_grid(const Kernel& launched, dim3 grid, dim3 block, size_t shared_bytes,
                     void** launch_args) {
    static bool backwards;
    if (__tsan_get_current_fiber) scheduler.sanitizer_fiber = __tsan_get_current_fiber();
    kernel = &launched;
    args = launch_args;
    gridDim = grid;
    blockDim = block;
    // Of the exact size, so that AddressSanitizer sees an overrun.
    const std::unique_ptr<char[]> shared(new char[shared_bytes]);
    dynamic_shared = shared.get();
    for (uint64_t i = 0; i < uint64_t(grid.x) * grid.y * grid.z && !failure; ++i) {
        blockIdx = {unsigned(i % grid.x), unsigned(i / grid.x % grid.y), unsigned(i / grid.x / grid.y)};
        std::memset(dynamic_shared, POISON, shared_bytes);
        run_block(backwards = !backwards);
    }
    return failure;
}

Votes sync_block(bool vote) {
    Edge& edge = block_edges[current->block_barriers++ % 2];
    current->value = vote;
    release(edge);
    wait_as(State::AT_BLOCK_BARRIER);
    acquire(edge);
    return votes;
}

const uint64_t* exchange(unsigned mask, uint64_t value) {
    current->mask = mask;
    current->value = value;
    wait_as(State::AT_WARP_BARRIER);
    return exchanged;
}

void sync_warp(unsigned mask) {
    Edge& edge = warp_edges[(current - threads) / WARP][current->warp_barriers++ % 2];
    release(edge);
    exchange(mask, 0);
    acquire(edge);
}

void fence() {
    acquire(fence_edge);
    release(fence_edge);
}

bool declare_shared(const volatile void* variable, size_t bytes) {
    if (!current || std::count(declared_shared.begin(), declared_shared.end(), variable)) return false;
    declared_shared.push_back(variable);
    std::memset(const_cast<void*>(variable), POISON, bytes);
    return true;
}

// The fiber is left as it is: after a fault, no kernel runs again.
void trap(const char* why) {
    failure = why;
    wait_as(State::DONE);
    std::abort();
}

}  // namespace standin
