// An emulator of CUDA and HIP, for tests. It stands in for the vendors' libraries, so that Tercet's own
// driver runs unchanged. It is stricter than a card: fresh memory is NaN, an index out of range is a
// fault, and no work is done before something waits for it.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "machine.h"

#define EXPORT extern "C"
#define ALSO(name, other) extern "C" decltype(name) other __attribute__((alias(#name)));

enum { INVALID = 1, NO_MEMORY = 2, NO_DEVICE = 100, NO_CONTEXT = 201, NOT_READY = 600, BAD_IMAGE = 200, FAULT = 700 };

struct Context {
    std::recursive_mutex lock;
    std::deque<std::function<int()>> queue;
    unsigned long queued = 0, done = 0;
    int fault = 0;
};

// Adds work to the queue of the context that is current for this vendor.
int enqueue(bool is_hip, std::function<int()> work);

// As in ROCm 7, a thread keeps its last error until it asks for it, and AMD's libraries look at it.
extern thread_local int last_hip_error;

// Runs a kernel's workgroups.
int run(const Kernel& kernel, unsigned groups, unsigned threads, void** arguments);
