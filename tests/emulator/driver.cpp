// CUDA's driver and HIP's runtime, with two cards each.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "card.h"

namespace {

constexpr size_t MEMORY_BYTES = size_t(10) << 30;

struct Event { Context* context; unsigned long after = 0; };
struct alignas(32) Word { char bytes[32]; };

thread_local std::vector<Context*> pushed;
thread_local int hip_device = 0;

// HIP has one context for each card. CUDA gets one for each opening, so that tests stay apart.
Context* current(bool is_hip) {
    static Context* hips = new Context[2];
    return is_hip ? &hips[hip_device] : pushed.empty() ? nullptr : pushed.back();
}

int finish(Context* context, unsigned long count = -1) {
    if (!context) return NO_CONTEXT;
    std::lock_guard held(context->lock);
    for (; context->done < count && !context->queue.empty(); context->done++, context->queue.pop_front())
        if (!context->fault) context->fault = context->queue.front()();
    return context->fault;
}

// The letters of the cards that are not hidden.
std::string visible(bool is_hip) {
    const char* list = getenv(is_hip ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
    std::string cards;
    for (const char* at = list ? list : "0,1"; *at == '0' || *at == '1'; at += at[1] == ',' ? 2 : 1) cards += *at - '0' + 'A';
    return cards;
}

int allocate(bool is_hip, void** memory, size_t bytes) {
    if (!current(is_hip)) return NO_CONTEXT;
    if (bytes == 0) return INVALID;
    if (bytes > MEMORY_BYTES / 2 || posix_memalign(memory, 256, bytes)) return is_hip ? last_hip_error = NO_MEMORY : NO_MEMORY;
    memset(*memory, 0xff, bytes);
    return 0;
}

int load(bool is_hip, void** module, const char* image) {
    if (!current(is_hip)) return NO_CONTEXT;
    // Each load is a library of its own, with its own workgroup memory.
    char path[] = "/tmp/tercet-kernel-XXXXXX";
    size_t bytes;
    memcpy(&bytes, image, sizeof bytes);
    int file = mkstemp(path);
    bool is_written = write(file, image + sizeof bytes, bytes) == ssize_t(bytes);
    close(file);
    *module = is_written ? dlopen(path, RTLD_NOW) : nullptr;
    unlink(path);
    return *module ? 0 : BAD_IMAGE;
}

// A launch, with copies of its arguments. It is empty if a card would refuse it.
std::function<int()> prepare(const Kernel* kernel, unsigned groups, unsigned threads, void** given) {
    size_t total = 0;
    std::vector<std::vector<Word>> copies;
    for (unsigned i = 0; i < kernel->count; total += kernel->sizes[i++])
        memcpy(copies.emplace_back(kernel->sizes[i] / sizeof(Word) + 1).data(), given[i], kernel->sizes[i]);
    if (groups == 0 || threads > 1024 || size_t(groups) * threads >> 32 || total > 4096) return {};
    return [=]() mutable {
        std::vector<void*> arguments;
        for (auto& copy : copies) arguments.push_back(copy.data());
        return run(*kernel, groups, threads, arguments.data());
    };
}

int launch(bool is_hip, std::function<int()> work) { return work ? enqueue(is_hip, std::move(work)) : INVALID; }

using Graph = std::vector<std::function<int()>>;
struct Extent { unsigned x, y, z; };
struct CudaNode { Kernel* kernel; Extent grid, group; unsigned shared; void **arguments, **extra, *other, *context; };
struct HipNode { Extent group; void** extra; Kernel* kernel; Extent grid; void** arguments; unsigned shared; };

// A node is its place in the graph, counted from 1. It must follow the one before.
template <class Node> int add_node(size_t* node, Graph* graph, const size_t* before, size_t count, const Node* own) {
    if (count != !graph->empty() || (count && *before != graph->size()) || own->extra || own->shared) return INVALID;
    if (own->grid.y * own->grid.z * own->group.y * own->group.z != 1) return INVALID;
    graph->push_back(prepare(own->kernel, own->grid.x, own->group.x, own->arguments));
    return *node = graph->size(), graph->back() ? 0 : INVALID;
}

// Each question moves the card on by one piece of work.
int query(Event* event) {
    std::lock_guard held(event->context->lock);
    if (event->context->done >= event->after) return event->context->fault;
    int fault = finish(event->context, event->context->done + 1);
    return fault ? fault : NOT_READY;
}

std::atomic<long> graph_launches;

int record(Event* event) {
    std::lock_guard held(event->context->lock);
    event->after = event->context->queued;
    return 0;
}

int append(Context* context, std::function<int()> work) {
    if (!context) return NO_CONTEXT;
    std::lock_guard held(context->lock);
    context->queue.push_back(std::move(work));
    context->queued++;
    return context->fault;
}

}

thread_local int last_hip_error = 0;

int enqueue(bool is_hip, std::function<int()> work) { return append(current(is_hip), std::move(work)); }

// Defines a function under both vendors' names, with `is_hip` saying which was called.
#define BOTH(cuda, hip, parameters, ...) \
    EXPORT int cuda parameters { [[maybe_unused]] bool is_hip = false; __VA_ARGS__ } \
    EXPORT int hip parameters { [[maybe_unused]] bool is_hip = true; __VA_ARGS__ }
#define COPY(cuda, hip) BOTH(cuda, hip, (void* to, const void* from, size_t bytes, void*), \
    return enqueue(is_hip, [=] { return memcpy(to, from, bytes), 0; });)

BOTH(cuInit, hipInit, (unsigned), return visible(is_hip).empty() ? NO_DEVICE : 0;)
BOTH(cuDriverGetVersion, hipRuntimeGetVersion, (int* version), *version = is_hip ? 60300000 : 12080; return 0;)
BOTH(cuGetErrorString, hipDrvGetErrorString, (int code, const char** words),
     *words = code == FAULT ? "an illegal memory access was encountered" : "a call was refused"; return 0;)
BOTH(cuDeviceGetCount, hipGetDeviceCount, (int* count), *count = visible(is_hip).size(); return 0;)
BOTH(cuDeviceGet, hipDeviceGet, (int* device, int ordinal), *device = ordinal; return 0;)
BOTH(cuDeviceGetName, hipDeviceGetName, (char* name, int room, int device),
     snprintf(name, room, "Emulated card %c", visible(is_hip).at(device)); return 0;)
BOTH(cuDeviceGetAttribute, hipDeviceGetAttribute, (int* value, int which, int), *value = which == 75 ? 8 : 0; return 0;)
BOTH(cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t* bytes, int), *bytes = MEMORY_BYTES; return 0;)
BOTH(cuMemAlloc_v2, hipMalloc, (void** memory, size_t bytes), return allocate(is_hip, memory, bytes);)
BOTH(cuMemHostAlloc, hipHostMalloc, (void** memory, size_t bytes, unsigned), return allocate(is_hip, memory, bytes);)
BOTH(cuMemFree_v2, hipFree, (void* memory), free(memory); return 0;)
COPY(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)
COPY(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)
COPY(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)
BOTH(cuMemsetD8Async, hipMemsetD8Async, (void* to, unsigned char value, size_t bytes, void*),
     return enqueue(is_hip, [=] { return memset(to, value, bytes), 0; });)
BOTH(cuModuleLoadData, hipModuleLoadData, (void** module, const char* image), return load(is_hip, module, image);)
BOTH(cuModuleUnload, hipModuleUnload, (void* module), return dlclose(module);)
BOTH(cuModuleGetFunction, hipModuleGetFunction, (void** function, void* module, const char* name),
     *function = dlsym(module, "tercet_emulated"); return dlsym(module, name) ? 0 : INVALID;)
BOTH(cuLaunchKernel, hipModuleLaunchKernel,
     (const Kernel* kernel, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned down, unsigned deep, unsigned, void*, void** arguments, void** extra),
     return y * z * down * deep != 1 || extra ? INVALID : launch(is_hip, prepare(kernel, x, threads, arguments));)
BOTH(cuEventCreate, hipEventCreateWithFlags, (Event** event, unsigned), *event = new Event{current(is_hip)}; return 0;)
BOTH(cuEventRecord, hipEventRecord, (Event* event, Context* stream),
     if (event->context != current(is_hip)) return INVALID; if (stream) event->context = stream; return record(event);)
BOTH(cuEventSynchronize, hipEventSynchronize, (Event* event), return finish(event->context, event->after);)
BOTH(cuEventQuery, hipEventQuery, (Event* event), return query(event);)
BOTH(cuEventDestroy_v2, hipEventDestroy, (Event* event), return delete event, 0;)
BOTH(cuGraphCreate, hipGraphCreate, (Graph** graph, unsigned), return *graph = new Graph, 0;)
BOTH(cuGraphAddKernelNode_v2, hipGraphAddKernelNode, (size_t* node, Graph* graph, const size_t* before, size_t count, const void* own),
     return is_hip ? add_node(node, graph, before, count, (const HipNode*)own) : add_node(node, graph, before, count, (const CudaNode*)own);)
BOTH(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, (Graph** made, Graph* graph, unsigned long long), return *made = new Graph(*graph), 0;)
BOTH(cuGraphLaunch, hipGraphLaunch, (Graph* graph, void*),
     graph_launches++; int status = 0; for (auto& node : *graph) status = enqueue(is_hip, node); return status;)
BOTH(cuGraphExecDestroy, hipGraphExecDestroy, (Graph* graph), return delete graph, 0;)
BOTH(cuGraphDestroy, hipGraphDestroy, (Graph* graph), return delete graph, 0;)
// A caller's stream is a queue of its own, which runs only when something waits for it.
BOTH(cuStreamCreate, hipStreamCreateWithFlags, (Context** stream, unsigned), return *stream = new Context, 0;)
BOTH(cuLaunchHostFunc, hipLaunchHostFunc, (Context* stream, void (*work)(void*), void* data),
     return append(stream, [=] { return work(data), 0; });)
BOTH(cuStreamWaitEvent, hipStreamWaitEvent, (Context* stream, Event* event, unsigned),
     return append(stream ? stream : current(is_hip), [mark = *event] { return finish(mark.context, mark.after); });)
BOTH(cuStreamSynchronize, hipStreamSynchronize, (Context* stream), return finish(stream ? stream : current(is_hip));)
BOTH(cuCtxSynchronize, hipDeviceSynchronize, (), return finish(current(is_hip));)

EXPORT int cuDevicePrimaryCtxRetain(Context** context, int) { return *context = new Context, 0; }
// The real NVRTC looks for the driver's cache through this, and crashes if it is absent.
EXPORT int cuGetExportTable(const void**, const void*) { return INVALID; }
EXPORT int cuCtxPushCurrent_v2(Context* context) { return pushed.push_back(context), 0; }
EXPORT int cuCtxPopCurrent_v2(Context** context) { return *context = pushed.back(), pushed.pop_back(), 0; }

EXPORT long tercet_emulator_graph_launches() { return graph_launches; }
EXPORT int hipGetLastError() { int error = last_hip_error; return last_hip_error = 0, error; }
EXPORT int hipGetDevice(int* device) { return *device = hip_device, 0; }
EXPORT int hipSetDevice(int device) { return hip_device = device, 0; }
EXPORT int hipGetDevicePropertiesR0600(char* properties, int) {
    memset(properties, 'x', 1472);
    return strcpy(properties + 1160, "gfx90a:sramecc+:xnack-"), 0;
}
