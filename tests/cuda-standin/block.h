// What a kernel that g++ compiled and the stand-in driver know of each other.
#pragma once

#include <cstddef>
#include <cstdint>

struct dim3 {
    unsigned x, y, z;
};

// Set before each thread resumes. Only one thread of one block runs at a time.
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace standin {

// Unwritten memory holds this byte, which makes a NaN or an index far out of range.
constexpr int POISON = 0xff;
constexpr unsigned WARP = 32;

// A kernel's module exports one of these as `standin_<name>`.
struct Kernel {
    void (*run)(void** args);
    const size_t* parameter_sizes;
    size_t parameter_count;
    unsigned max_threads;
    // What the real compiler gives it.
    unsigned registers, local_bytes, shared_bytes;
};

struct Votes {
    unsigned yes, all;
};

extern void* dynamic_shared;

// Waits for the block's threads that have not returned.
Votes sync_block(bool vote);
// Waits for the lanes of `mask`, and returns every lane's `value`. It orders no memory.
const uint64_t* exchange(unsigned mask, uint64_t value);
// Waits for the lanes of `mask`, and orders their accesses to memory.
void sync_warp(unsigned mask);
// Orders what came before it in any thread with what comes after a later one.
void fence();
// Poisons a `__shared__` variable when the first thread of a block reaches it.
bool declare_shared(const volatile void* variable, size_t bytes);
[[noreturn]] void trap(const char* why);
uint64_t nanoseconds();
uint64_t cycles();

}  // namespace standin
