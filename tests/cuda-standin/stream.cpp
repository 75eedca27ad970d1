// Streams, events and the clocks.

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>

#include "driver.h"

static uint64_t real_time() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The next count of cycles is of the same instant, as a pause between the two would look like a slower clock.
// Only the device's thread reads either.
static uint64_t timers_reading;

uint64_t standin::nanoseconds() { return timers_reading = real_time(); }

uint64_t standin::cycles() {
    static_assert(CLOCK_KHZ == 1'000'000, "a cycle takes a nanosecond");
    // A reading of the clock rate takes two calls.
    static unsigned calls;
    const bool is_slow = simulates("throttled") || (simulates("throttled-at-times") && calls++ / 2 % 3 == 0);
    return (timers_reading ? std::exchange(timers_reading, 0) : real_time()) / (is_slow ? 2 : 1);
}

struct Event {
    bool can_time;
    // Null until the event is recorded on a stream, and 0 until the stream reaches it.
    std::shared_ptr<std::atomic<uint64_t>> time = nullptr;
    std::vector<standin::Mark> marks = {};
    bool joins_all = false;
};

// Waiting for all streams takes longer than a short kernel does, even if they are idle.
constexpr uint64_t JOIN_NS = 6000;

extern "C" {

Status cuStreamCreate(void** stream, unsigned flags) {
    REQUIRE_CONTEXT();
    constexpr unsigned NON_BLOCKING = 1;
    *stream = standin::new_stream(!(flags & NON_BLOCKING));
    return SUCCESS;
}

Status cuStreamDestroy_v2(void*) { return SUCCESS; }

Status cuStreamSynchronize(void* stream) {
    REQUIRE_CONTEXT();
    return standin::drain(stream);
}

Status cuStreamWaitEvent(void* stream, Event* event, unsigned) {
    REQUIRE_CONTEXT();
    const uint64_t ns = event->joins_all ? JOIN_NS : 0;
    standin::enqueue(stream, [=] { return standin::take_time(ns), SUCCESS; }, event->marks);
    return SUCCESS;
}

Status cuCtxSynchronize() {
    REQUIRE_CONTEXT();
    return standin::wait_for(standin::all_work());
}

Status cuCtxRecordEvent(void*, Event* event) {
    REQUIRE_CONTEXT();
    if (standin::simulates("driver-12.4")) return NOT_SUPPORTED;
    *event = {event->can_time, nullptr, standin::all_work(), true};
    return SUCCESS;
}

Status cuCtxWaitEvent(void*, Event* event) {
    REQUIRE_CONTEXT();
    if (standin::simulates("driver-12.4")) return NOT_SUPPORTED;
    standin::gate_all_work(event->marks);
    return SUCCESS;
}

Status cuEventCreate(Event** event, unsigned flags) {
    REQUIRE_CONTEXT();
    constexpr unsigned DISABLE_TIMING = 2;
    *event = new Event{!(flags & DISABLE_TIMING)};
    return SUCCESS;
}

Status cuEventDestroy_v2(Event* event) {
    delete event;
    return SUCCESS;
}

Status cuEventRecord(Event* event, void* stream) {
    REQUIRE_CONTEXT();
    event->time = std::make_shared<std::atomic<uint64_t>>(0);
    event->marks = {standin::enqueue(stream, [time = event->time] {
        *time = standin::event_time();
        return SUCCESS;
    })};
    return SUCCESS;
}

Status cuEventSynchronize(Event* event) { return standin::wait_for(event->marks); }

Status cuEventElapsedTime(float* ms, Event* start, Event* stop) {
    REQUIRE_CONTEXT();
    for (const Event* event : {start, stop}) {
        if (!event->can_time || !event->time) return INVALID_HANDLE;
        if (*event->time == 0) return NOT_READY;
    }
    *ms = int64_t(*stop->time - *start->time) / 1e6;
    return SUCCESS;
}

}  // extern "C"
