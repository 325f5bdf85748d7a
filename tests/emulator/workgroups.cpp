// Each thread of a workgroup has a stack of its own, and runs until its next barrier. The order of the
// threads and of the workgroups keeps changing, so that a missing barrier changes the answer.
#include <ucontext.h>

#include <cstdio>
#include <memory>
#include <vector>

#include "card.h"

namespace {

constexpr size_t STACK_BYTES = 256 << 10;
constexpr int ENDED = -1, OFFERED = -2, TAKEN = -3;

struct Fibre {
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    void* place[5];
    bool has_started = false;
    int line = 0;
};

struct Crew {
    std::vector<std::unique_ptr<Fibre>> fibres;
    Fibre* running;
    void* scheduler[5];
    const Kernel* kernel;
    void** arguments;
    unsigned turn = 0;
    double offered[1024];
};

thread_local Crew crew;

[[noreturn]] __attribute__((noinline)) void jump(void** place) { __builtin_longjmp(place, 1); }

__attribute__((noinline)) void yield(int line) {
    Crew& own = crew;
    own.running->line = line;
    if (!__builtin_setjmp(own.running->place)) jump(own.scheduler);
}

double shuffle(double value, unsigned lanes) {
    unsigned thread = crew.kernel->machine->thread.x;
    crew.offered[thread] = value;
    yield(OFFERED);
    value = crew.offered[thread ^ lanes];
    yield(TAKEN);
    return value;
}

void serve() {
    for (;;) {
        crew.kernel->run(crew.arguments);
        yield(ENDED);
    }
}

__attribute__((noinline)) void start(Fibre& fibre) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibre.stack.get(), 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    fibre.has_started = true;
    setcontext(&context);
}

__attribute__((noinline)) void resume(Crew& own, Fibre& fibre) {
    own.running = &fibre;
    if (__builtin_setjmp(own.scheduler)) return;
    if (fibre.has_started) jump(fibre.place);
    start(fibre);
}

// Returns whether all threads met at the same barriers.
bool run_group(Crew& own, Machine& machine, unsigned threads) {
    bool is_reversed = own.turn++ % 2;
    machine.is_first = true;
    for (;;) {
        for (unsigned i = 0; i < threads; i++) {
            machine.thread.x = is_reversed ? threads - 1 - i : i;
            own.kernel->has_barriers ? resume(own, *own.fibres[machine.thread.x]) : own.kernel->run(own.arguments);
            machine.is_first = false;
        }
        if (!own.kernel->has_barriers) return true;
        for (unsigned i = 0; i < threads; i++)
            if (own.fibres[i]->line != own.fibres[0]->line) return false;
        if (own.fibres[0]->line == ENDED) return true;
    }
}

}

int run(const Kernel& kernel, unsigned groups, unsigned threads, void** arguments) {
    Crew& own = crew;
    Machine& machine = *kernel.machine = Machine{};
    machine.grid.x = groups, machine.barrier = yield, machine.shuffle = shuffle;
    own.kernel = &kernel, own.arguments = arguments;
    while (kernel.has_barriers && own.fibres.size() < threads) own.fibres.push_back(std::make_unique<Fibre>());
    bool is_reversed = own.turn / 2 % 2;
    for (unsigned i = 0; i < groups; i++) {
        machine.block.x = is_reversed ? groups - 1 - i : i;
        if (!run_group(own, machine, threads)) {
            fprintf(stderr, "emulator: the threads of workgroup %u do not meet at one barrier\n", machine.block.x);
            own.fibres.clear();
            return FAULT;
        }
        if (machine.is_out_of_range) {
            fprintf(stderr, "emulator: workgroup %u used the index %u, past %u\n", machine.block.x, machine.index, machine.last);
            return FAULT;
        }
    }
    return 0;
}
