// The streams' queues, and the one thread that works through them.
//
// Work runs later than the call that queues it, as on a GPU. Work on a non-blocking or per-thread stream runs
// only once something waits for it, and then before all else. So a missing join fails every time.

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "driver.h"

namespace standin {

struct Task {
    std::vector<Mark> after;
    std::function<Status()> work;
};

struct Stream {
    // Whether it is ordered with the legacy stream.
    bool is_blocking;
    bool is_lazy;
    std::deque<Task> waiting = {};
    uint64_t queued = 0, finished = 0, wanted = 0;
};

namespace {

// A real driver also blocks the caller once about this many launches are waiting.
constexpr size_t QUEUE_DEPTH = 1024;

std::atomic<Status> fault;

// The events' clock follows real time only while a kernel runs or the device waits for the host. All else takes
// a fixed time, so a busy machine cannot make it look like work.
constexpr uint64_t NS_BETWEEN_TASKS = 200;
uint64_t device_ns = 1;

template <typename Work>
uint64_t time_of(Work work) {
    const uint64_t start = nanoseconds();
    work();
    return nanoseconds() - start;
}

bool is_reached(const Mark& mark) { return mark.stream->finished >= mark.count; }

struct Device {
    std::mutex mutex;
    std::condition_variable changed, advanced;
    Stream legacy{true, false}, per_thread{true, true};
    // A stream is never freed, as a mark may name it.
    std::vector<Stream*> streams = {&legacy, &per_thread};
    // What all further work waits for.
    std::vector<Mark> gate;

    Device() { std::thread([this] { work(); }).detach(); }

    Stream& stream(void* handle) {
        const auto number = reinterpret_cast<uintptr_t>(handle);
        return number < 2 ? legacy : number == 2 ? per_thread : *static_cast<Stream*>(handle);
    }

    // Returns whether that is news.
    bool want(const Mark& mark) {
        const bool is_new = mark.stream->wanted < mark.count;
        if (is_new) mark.stream->wanted = mark.count;
        return is_new;
    }

    Stream* next() {
        for (;;) {
            bool wants_more = false;
            Stream* eager = nullptr;
            for (Stream* stream : streams) {
                if (stream->waiting.empty() || (stream->is_lazy && stream->finished >= stream->wanted)) continue;
                const auto& after = stream->waiting.front().after;
                for (const Mark& mark : after) wants_more |= want(mark);
                if (!std::all_of(after.begin(), after.end(), is_reached)) continue;
                if (stream->is_lazy) return stream;
                eager = stream;
            }
            if (!wants_more) return eager;
        }
    }

    void work() {
        std::unique_lock lock(mutex);
        for (;;) {
            Stream* stream = next();
            if (!stream) device_ns += time_of([&] { changed.wait(lock, [&] { return stream = next(); }); });
            const Task task = std::move(stream->waiting.front());
            stream->waiting.pop_front();
            lock.unlock();
            if (!fault) fault = task.work();
            device_ns += NS_BETWEEN_TASKS;
            lock.lock();
            ++stream->finished;
            advanced.notify_all();
        }
    }

    void wait(std::unique_lock<std::mutex>& lock, const std::vector<Mark>& marks) {
        for (const Mark& mark : marks) want(mark);
        changed.notify_one();
        advanced.wait(lock, [&] { return std::all_of(marks.begin(), marks.end(), is_reached); });
    }
};

// Never destroyed, as its thread outlives `main`.
Device& device() {
    static Device* const device = new Device;
    return *device;
}

}  // namespace

void* new_stream(bool is_blocking) {
    const std::lock_guard lock(device().mutex);
    return device().streams.emplace_back(new Stream{is_blocking, !is_blocking});
}

Mark enqueue(void* handle, std::function<Status()> work, std::vector<Mark> after) {
    Device& d = device();
    std::unique_lock lock(d.mutex);
    Stream& stream = d.stream(handle);
    if (stream.queued >= QUEUE_DEPTH) d.wait(lock, {{&stream, stream.queued - QUEUE_DEPTH + 1}});
    after.insert(after.end(), d.gate.begin(), d.gate.end());
    for (Stream* other : d.streams) {
        const bool is_ordered = stream.is_blocking && other->is_blocking && (&stream == &d.legacy) != (other == &d.legacy);
        if (is_ordered) after.push_back({other, other->queued});
    }
    stream.waiting.push_back({std::move(after), std::move(work)});
    d.changed.notify_one();
    return {&stream, ++stream.queued};
}

void enqueue_kernel(void* stream, std::function<Status()> kernel, uint64_t slowdown) {
    enqueue(stream, [kernel = std::move(kernel), slowdown] {
        Status status;
        device_ns += slowdown * time_of([&] { status = kernel(); });
        return status;
    });
}

std::vector<Mark> all_work() {
    const std::lock_guard lock(device().mutex);
    std::vector<Mark> marks;
    for (Stream* stream : device().streams) {
        if (stream->finished < stream->queued) marks.push_back({stream, stream->queued});
    }
    return marks;
}

void gate_all_work(const std::vector<Mark>& marks) {
    const std::lock_guard lock(device().mutex);
    auto& gate = device().gate;
    gate.erase(std::remove_if(gate.begin(), gate.end(), is_reached), gate.end());
    gate.insert(gate.end(), marks.begin(), marks.end());
}

Status wait_for(const std::vector<Mark>& marks) {
    std::unique_lock lock(device().mutex);
    device().wait(lock, marks);
    return fault;
}

Status drain(void* stream) {
    return wait_for({enqueue(stream, [] { return SUCCESS; })});
}

uint64_t event_time() { return device_ns; }

void take_time(uint64_t ns) { device_ns += ns; }

Status sticky_fault() { return fault; }

}  // namespace standin
