// What the files of the stand-in driver share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "block.h"

// The values of `CUresult` that the stand-in returns.
enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_OUT_OF_RESOURCES = 701,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
};

// Fails a call as the driver does with no current context, or after a fault.
#define REQUIRE_CONTEXT() \
    if (const Status status = standin::context_status()) return status

namespace standin {

constexpr int CLOCK_KHZ = 1'000'000;
// An A100's limit, which is past the 48 KiB that a kernel gets without asking.
constexpr unsigned MAX_SHARED_BYTES = 163 << 10;
// What else a multiprocessor holds, and the shared memory that the driver keeps for each block.
constexpr unsigned RESIDENT_THREADS = 2048, RESIDENT_BLOCKS = 32, RESERVED_SHARED_BYTES = 1024;

// Whether `CUDA_STANDIN_FAULT` asks for this failure.
bool simulates(const std::string& fault);
Status context_status();

// Adds a line to the file that `CUDA_STANDIN_LOG` names, if it names one.
void log(const std::string& line);

struct Stream;

// The point at which a stream has finished this many tasks.
struct Mark {
    Stream* stream;
    uint64_t count;
};

// What an event reads. Only a task may ask.
uint64_t event_time();
// Moves that clock on. Only a task may do so.
void take_time(uint64_t ns);
void* new_stream(bool is_blocking);
// Work that fails leaves a fault that lasts until the process ends.
Mark enqueue(void* stream, std::function<Status()> work, std::vector<Mark> after = {});
// The same for work that moves the events' clock on by the real time that it takes, times `slowdown`.
void enqueue_kernel(void* stream, std::function<Status()> kernel, uint64_t slowdown = 1);
std::vector<Mark> all_work();
// Makes all further work wait for these marks.
void gate_all_work(const std::vector<Mark>& marks);
Status wait_for(const std::vector<Mark>& marks);
Status drain(void* stream);
Status sticky_fault();

// Whether the bytes lie in one allocation that no stream has freed yet.
bool is_allocated(const void* start, size_t bytes);

// Returns why the kernel failed, or null.
const char* run_grid(const Kernel& kernel, dim3 grid, dim3 block, size_t shared_bytes, void** args);

}  // namespace standin
