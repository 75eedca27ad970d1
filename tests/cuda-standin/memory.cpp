// Device memory is host memory of the exact size, so AddressSanitizer sees every overrun.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "driver.h"

namespace {

constexpr size_t ALIGNMENT = 256;
// As on a GPU, even the smallest copy takes this long.
constexpr uint64_t LEAST_NS = 2000;
// A copy reads and writes, so it reaches half of the card's 64 GB/s.
constexpr uint64_t BYTES_PER_NS = 16;

std::mutex mutex;
std::map<char*, size_t> allocations;
// The pool keeps what is freed until it is trimmed.
size_t used, reserved;

size_t capacity() {
    const char* bytes = std::getenv("CUDA_STANDIN_MEMORY");
    return bytes ? std::strtoull(bytes, nullptr, 10) : size_t(4) << 30;
}

// The ranges are checked again when the work runs, as another stream may have freed them by then.
template <typename Work>
Status enqueue_on(void* stream, std::vector<const char*> ranges, size_t bytes, Work work) {
    REQUIRE_CONTEXT();
    const auto are_allocated = [=] {
        return std::all_of(ranges.begin(), ranges.end(), [&](auto it) { return standin::is_allocated(it, bytes); });
    };
    if (!are_allocated()) return INVALID_VALUE;
    standin::enqueue(stream, [=] {
        if (!are_allocated()) return ILLEGAL_ADDRESS;
        work();
        standin::take_time(LEAST_NS + bytes / BYTES_PER_NS);
        return SUCCESS;
    });
    return SUCCESS;
}

}  // namespace

bool standin::is_allocated(const void* address, size_t bytes) {
    char* start = static_cast<char*>(const_cast<void*>(address));
    const std::lock_guard lock(mutex);
    auto found = allocations.upper_bound(start);
    if (found == allocations.begin()) return false;
    --found;
    return start + bytes <= found->first + found->second;
}

extern "C" {

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    REQUIRE_CONTEXT();
    const std::lock_guard lock(mutex);
    *total = capacity();
    *free = *total - reserved;
    return SUCCESS;
}

Status cuMemAllocAsync(char** address, size_t bytes, void*) {
    REQUIRE_CONTEXT();
    if (bytes == 0) return INVALID_VALUE;
    const std::lock_guard lock(mutex);
    void* start;
    if (bytes > capacity() - used || posix_memalign(&start, ALIGNMENT, bytes)) return OUT_OF_MEMORY;
    *address = static_cast<char*>(std::memset(start, standin::POISON, bytes));
    allocations[*address] = bytes;
    used += bytes;
    reserved = std::max(reserved, used);
    return SUCCESS;
}

Status cuMemAlloc_v2(char** address, size_t bytes) { return cuMemAllocAsync(address, bytes, nullptr); }

Status cuMemFreeAsync(char* address, void* stream) {
    {
        const std::lock_guard lock(mutex);
        if (!allocations.count(address)) return INVALID_VALUE;
        used -= allocations[address];
    }
    standin::enqueue(stream, [=] {
        const std::lock_guard lock(mutex);
        allocations.erase(address);
        std::free(address);
        return SUCCESS;
    });
    return standin::sticky_fault();
}

Status cuMemsetD8Async(char* to, unsigned char value, size_t bytes, void* stream) {
    standin::log("set " + std::to_string(bytes) + " bytes");
    return enqueue_on(stream, {to}, bytes, [=] { std::memset(to, value, bytes); });
}

Status cuMemcpyDtoDAsync_v2(char* to, char* from, size_t bytes, void* stream) {
    return enqueue_on(stream, {to, from}, bytes, [=] { std::memcpy(to, from, bytes); });
}

// As with pageable memory on a real driver, the source is read before the call returns.
Status cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, void* stream) {
    const auto staged = std::make_shared<std::vector<char>>(from, from + bytes);
    return enqueue_on(stream, {to}, bytes, [=] { std::memcpy(to, staged->data(), bytes); });
}

// As with pageable memory on a real driver, this waits.
Status cuMemcpyDtoHAsync_v2(char* to, char* from, size_t bytes, void* stream) {
    const Status status = enqueue_on(stream, {from}, bytes, [=] { std::memcpy(to, from, bytes); });
    return status ? status : standin::drain(stream);
}

Status cuMemHostAlloc(void** address, size_t bytes, unsigned) {
    REQUIRE_CONTEXT();
    if (posix_memalign(address, ALIGNMENT, bytes)) return OUT_OF_MEMORY;
    std::memset(*address, standin::POISON, bytes);
    return SUCCESS;
}

Status cuMemHostGetDevicePointer_v2(void** device, void* host, unsigned) {
    *device = host;
    return SUCCESS;
}

Status cuMemFreeHost(void* address) {
    std::free(address);
    return SUCCESS;
}

Status cuDeviceGetDefaultMemPool(void** pool, int) {
    *pool = &allocations;
    return SUCCESS;
}

Status cuMemPoolSetAttribute(void*, int, void*) { return SUCCESS; }

Status cuMemPoolGetAttribute(void*, int attribute, uint64_t* bytes) {
    constexpr int RESERVED_NOW = 5;
    const std::lock_guard lock(mutex);
    *bytes = attribute == RESERVED_NOW ? reserved : used;
    return SUCCESS;
}

Status cuMemPoolTrimTo(void*, size_t kept) {
    const std::lock_guard lock(mutex);
    reserved = std::max(used, std::min(reserved, kept));
    return SUCCESS;
}

}  // extern "C"
