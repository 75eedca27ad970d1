// NVRTC's entry points. They hand the source to `compile.py`, which asks the real NVRTC first.

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <vector>

#include "driver.h"

// The values of `nvrtcResult` that the stand-in returns.
enum NvrtcStatus { NVRTC_SUCCESS = 0, NVRTC_COMPILATION = 6, NVRTC_INTERNAL = 11 };

struct Program {
    std::string source, name, image, log;
};

namespace {

struct Pretence {
    int major, minor, architecture;
};

// A copy of this library poses as another NVRTC if these three numbers are in a file of its name plus `.txt`.
Pretence pretence() {
    Pretence numbers = standin::simulates("driver-12.4") ? Pretence{12, 4, 90} : Pretence{13, 0, 90};
    Dl_info library;
    dladdr(reinterpret_cast<void*>(pretence), &library);
    std::ifstream(library.dli_fname + std::string(".txt")) >> numbers.major >> numbers.minor >> numbers.architecture;
    return numbers;
}

// Runs a command without the preloaded sanitizer, with all its output going to a file.
bool run(std::vector<const char*> argv, const std::string& output) {
    std::vector<char*> environment;
    for (char** entry = environ; *entry; ++entry) {
        if (std::string(*entry).rfind("LD_PRELOAD=", 0) != 0) environment.push_back(*entry);
    }
    environment.push_back(nullptr);
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, output.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child;
    int status = posix_spawnp(&child, argv[0], &actions, nullptr, const_cast<char**>(argv.data()),
                              environment.data());
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

NvrtcStatus give_size(const std::string& text, size_t* size) {
    *size = text.size() + 1;
    return NVRTC_SUCCESS;
}

NvrtcStatus give(const std::string& text, char* to) {
    std::strcpy(to, text.c_str());
    return NVRTC_SUCCESS;
}

}  // namespace

extern "C" {

NvrtcStatus nvrtcVersion(int* major, int* minor) {
    *major = pretence().major;
    *minor = pretence().minor;
    return NVRTC_SUCCESS;
}

NvrtcStatus nvrtcGetNumSupportedArchs(int* count) {
    *count = 1;
    return NVRTC_SUCCESS;
}

NvrtcStatus nvrtcGetSupportedArchs(int* architectures) {
    *architectures = pretence().architecture;
    return NVRTC_SUCCESS;
}

NvrtcStatus nvrtcCreateProgram(Program** program, const char* source, const char* name, int,
                               const char**, const char**) {
    *program = new Program{source, name ? name : "program.cu", "", ""};
    return NVRTC_SUCCESS;
}

NvrtcStatus nvrtcDestroyProgram(Program** program) {
    delete *program;
    return NVRTC_SUCCESS;
}

NvrtcStatus nvrtcCompileProgram(Program* program, int count, const char** options) {
    char path[] = BUILD_FOLDER "/source-XXXXXX";
    if (close(mkstemp(path)) != 0) return NVRTC_INTERNAL;
    std::ofstream(path) << program->source;
    std::vector<const char*> argv = {
        "python3", SOURCE_FOLDER "/compile.py", BUILD_FOLDER, "module", path, program->name.c_str(),
    };
    argv.insert(argv.end(), options, options + count);
    const std::string output = path + std::string(".out");
    const bool built = run(argv, output);
    std::getline(std::ifstream(output), built ? program->image : program->log, '\0');
    unlink(path);
    unlink(output.c_str());
    return built ? NVRTC_SUCCESS : NVRTC_COMPILATION;
}

NvrtcStatus nvrtcGetCUBINSize(Program* program, size_t* size) { return give_size(program->image, size); }
NvrtcStatus nvrtcGetCUBIN(Program* program, char* to) { return give(program->image, to); }
NvrtcStatus nvrtcGetPTXSize(Program* program, size_t* size) { return give_size(program->image, size); }
NvrtcStatus nvrtcGetPTX(Program* program, char* to) { return give(program->image, to); }
NvrtcStatus nvrtcGetProgramLogSize(Program* program, size_t* size) { return give_size(program->log, size); }
NvrtcStatus nvrtcGetProgramLog(Program* program, char* to) { return give(program->log, to); }

}  // extern "C"
