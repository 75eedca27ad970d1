// Modules and launches. A module's image is the path of a library that `compile.py` built.

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "driver.h"

struct Function {
    std::string name;
    const standin::Kernel& kernel;
    std::atomic<unsigned> max_shared_bytes = 48 << 10;
};

namespace {

// A fixed delay would not do, as it is taken off with the cost of an empty reading.
constexpr uint64_t SLOWDOWN = 1'000'000;

bool is_within(dim3 size, dim3 most) {
    return size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

}  // namespace

extern "C" {

// Loading waits for the device, as on a real driver, so a first launch under a hold times out.
Status cuModuleLoadData(void** module, const char* image) {
    REQUIRE_CONTEXT();
    if (const Status status = standin::wait_for(standin::all_work())) return status;
    if (*image != '/') return *image == '\x7f' ? INVALID_IMAGE : INVALID_PTX;
    *module = dlopen(image, RTLD_NOW);
    if (!*module) std::fprintf(stderr, "cuda-standin: %s\n", dlerror());
    return *module ? SUCCESS : INVALID_IMAGE;
}

Status cuModuleLoadDataEx(void** module, const char* image, unsigned count, const int* options, void** values) {
    constexpr int ERROR_LOG = 5, ERROR_LOG_SIZE = 6;
    const Status status = cuModuleLoadData(module, image);
    if (status == INVALID_PTX && count == 2 && options[0] == ERROR_LOG && options[1] == ERROR_LOG_SIZE) {
        std::snprintf(static_cast<char*>(values[0]), size_t(values[1]), "line 1: the stand-in reads no PTX");
    }
    return status;
}

Status cuModuleUnload(void*) { return SUCCESS; }

Status cuModuleGetFunction(Function** function, void* module, const char* name) {
    REQUIRE_CONTEXT();
    const void* kernel = dlsym(module, (std::string("standin_") + name).c_str());
    if (!kernel) return NOT_FOUND;
    *function = new Function{name, *static_cast<const standin::Kernel*>(kernel)};
    return standin::wait_for(standin::all_work());
}

Status cuFuncGetParamInfo(Function* function, size_t index, size_t*, size_t* size) {
    if (index >= function->kernel.parameter_count) return INVALID_VALUE;
    *size = function->kernel.parameter_sizes[index];
    return SUCCESS;
}

Status cuFuncGetAttribute(int* value, int attribute, Function* function) {
    constexpr int SHARED_SIZE_BYTES = 1, LOCAL_SIZE_BYTES = 3, NUM_REGS = 4;
    switch (attribute) {
        case SHARED_SIZE_BYTES: return *value = function->kernel.shared_bytes, SUCCESS;
        case LOCAL_SIZE_BYTES: return *value = function->kernel.local_bytes, SUCCESS;
        case NUM_REGS: return *value = function->kernel.registers, SUCCESS;
        default: return INVALID_VALUE;
    }
}

// A warp's registers come in units of 256 from one of four files, and shared memory in units of 128 bytes.
Status cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Function* function, int threads,
                                                            size_t dynamic_bytes, unsigned) {
    using namespace standin;
    const auto in_units = [](unsigned count, unsigned unit) { return (count + unit - 1) / unit * unit; };
    const unsigned warps = in_units(threads, WARP) / WARP;
    const unsigned warps_by_registers = 4 * (16384 / in_units(function->kernel.registers * WARP, 256));
    const unsigned shared = in_units(function->kernel.shared_bytes + dynamic_bytes, 128) + RESERVED_SHARED_BYTES;
    *blocks = std::min({RESIDENT_BLOCKS, RESIDENT_THREADS / WARP / warps, warps_by_registers / warps,
                        (MAX_SHARED_BYTES + RESERVED_SHARED_BYTES) / shared});
    return SUCCESS;
}

Status cuFuncSetAttribute(Function* function, int attribute, unsigned value) {
    constexpr int MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES || value > standin::MAX_SHARED_BYTES) {
        return INVALID_VALUE;
    }
    function->max_shared_bytes = value;
    return SUCCESS;
}

Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      void* stream, char** args, void**) {
    REQUIRE_CONTEXT();
    const standin::Kernel& kernel = function->kernel;
    const dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    if (!is_within(grid, {0x7fffffff, 65535, 65535}) || !is_within(block, {1024, 1024, 64}) ||
        block_x * block_y * block_z > kernel.max_threads ||
        shared_bytes > function->max_shared_bytes) {
        return INVALID_VALUE;
    }
    if (standin::simulates("launch:" + function->name)) return LAUNCH_OUT_OF_RESOURCES;

    std::vector<std::vector<char>> copies;
    for (size_t i = 0; i < kernel.parameter_count; ++i) {
        copies.emplace_back(args[i], args[i] + kernel.parameter_sizes[i]);
    }
    standin::log("launch " + function->name);
    const uint64_t slowdown = standin::simulates("slow:" + function->name) ? SLOWDOWN : 1;
    standin::enqueue_kernel(stream, [=, copies = std::move(copies)]() mutable {
        if (standin::simulates("fault:" + function->name)) return LAUNCH_FAILED;
        std::vector<void*> pointers;
        for (auto& copy : copies) pointers.push_back(copy.data());
        const char* why =
            standin::run_grid(function->kernel, grid, block, shared_bytes, pointers.data());
        if (why) std::fprintf(stderr, "cuda-standin: %s failed: %s\n", function->name.c_str(), why);
        return why ? LAUNCH_FAILED : SUCCESS;
    }, slowdown);
    static const char* const blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    const bool blocks = (blocking && std::atoi(blocking)) || standin::simulates("blocking-launches");
    return blocks ? standin::drain(stream) : SUCCESS;
}

}  // extern "C"
