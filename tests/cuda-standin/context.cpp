// The devices, their contexts, and the names of errors.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>

#include "driver.h"

namespace {

// They share their streams and one memory.
constexpr int DEVICES = 2;
char primary_contexts[DEVICES];
thread_local void* current_context;

// By the numbers of `CUdevice_attribute`. The device is small, so that tests reach the kernels' loops.
const std::map<int, int> ATTRIBUTES = {
    {13, standin::CLOCK_KHZ},
    {16, 4},          // multiprocessors
    {36, 1'000'000},  // memory clock in kHz
    {37, 256},        // memory bus width in bits
    {38, 1 << 20},    // L2 size
    {39, standin::RESIDENT_THREADS},
    {75, 9},          // compute capability
    {76, 0},
    {81, standin::MAX_SHARED_BYTES + standin::RESERVED_SHARED_BYTES},
    {97, standin::MAX_SHARED_BYTES},
    {106, standin::RESIDENT_BLOCKS},
    {111, standin::RESERVED_SHARED_BYTES},
    {115, 1},  // has memory pools
};

const std::map<Status, const char*> MESSAGES = {
    {INVALID_VALUE, "invalid argument"},
    {OUT_OF_MEMORY, "out of memory"},
    {DEVICE_UNAVAILABLE, "the device is busy or unavailable"},
    {NO_DEVICE, "no device"},
    {INVALID_IMAGE, "invalid kernel image"},
    {INVALID_CONTEXT, "no current context"},
    {INVALID_PTX, "invalid PTX"},
    {INVALID_HANDLE, "invalid handle"},
    {NOT_FOUND, "symbol not found"},
    {NOT_READY, "not ready"},
    {ILLEGAL_ADDRESS, "an access to freed memory"},
    {LAUNCH_OUT_OF_RESOURCES, "too many resources for a launch"},
    {LAUNCH_FAILED, "a kernel faulted"},
};

template <typename Map, typename Value>
Status look_up(const Map& map, typename Map::key_type key, Value* value) {
    const auto found = map.find(key);
    if (found == map.end()) return INVALID_VALUE;
    *value = found->second;
    return SUCCESS;
}

// In exclusive-process mode, the process that has locked this file has the device.
const char* exclusive_lock() { return std::getenv("CUDA_STANDIN_EXCLUSIVE"); }

}  // namespace

void standin::log(const std::string& line) {
    if (const char* path = std::getenv("CUDA_STANDIN_LOG")) std::ofstream(path, std::ios::app) << line + "\n";
}

bool standin::simulates(const std::string& fault) {
    const char* asked = std::getenv("CUDA_STANDIN_FAULT");
    return asked && fault == asked;
}

Status standin::context_status() { return current_context ? sticky_fault() : INVALID_CONTEXT; }

extern "C" {

Status cuInit(unsigned) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return standin::simulates("no-device") || (visible && !*visible) ? NO_DEVICE : SUCCESS;
}

Status cuDriverGetVersion(int* version) {
    *version = standin::simulates("old-driver") ? 11080 : standin::simulates("driver-12.4") ? 12040 : 13000;
    return SUCCESS;
}

// The real NVRTC asks the driver for its cache this way, and crashes if the function is missing.
Status cuGetExportTable(void**, void*) { return NOT_SUPPORTED; }

Status cuDeviceGetCount(int* count) {
    *count = DEVICES;
    return SUCCESS;
}

Status cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICES ? SUCCESS : INVALID_VALUE;
}

Status cuDeviceGetName(char* name, int size, int device) {
    std::snprintf(name, size, "emulated GPU %d (test stand-in)", device);
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, int attribute, int) {
    constexpr int COMPUTE_MODE = 20, EXCLUSIVE_PROCESS = 3;
    if (attribute == COMPUTE_MODE) return *value = exclusive_lock() ? EXCLUSIVE_PROCESS : 0, SUCCESS;
    return look_up(ATTRIBUTES, attribute, value);
}

Status cuGetErrorString(Status status, const char** text) { return look_up(MESSAGES, status, text); }

Status cuDevicePrimaryCtxRetain(void** context, int device) {
    if (exclusive_lock()) {
        static const int file = open(exclusive_lock(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (flock(file, LOCK_EX | LOCK_NB) != 0) return DEVICE_UNAVAILABLE;
    }
    standin::log("open the card in process " + std::to_string(getpid()));
    *context = &primary_contexts[device];
    return SUCCESS;
}

Status cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }

Status cuCtxResetPersistingL2Cache() {
    REQUIRE_CONTEXT();
    standin::log("reset persisting lines");
    return SUCCESS;
}

Status cuCtxGetCurrent(void** context) {
    *context = current_context;
    return SUCCESS;
}

Status cuCtxSetCurrent(void* context) {
    current_context = context;
    return SUCCESS;
}

}  // extern "C"
