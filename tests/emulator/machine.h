// What the emulator and a kernel that it has compiled know of each other.
#pragma once

struct Index { unsigned x; };

struct Machine {
    Index thread, block, grid;
    // Returns once every thread of the workgroup has come to this line.
    void (*barrier)(int line);
    // The value that another thread of the warp gives at this line.
    double (*shuffle)(double value, unsigned lanes);
    // The first index that was out of range, and the last that would have been right.
    bool is_out_of_range;
    unsigned index, last;
    // Whether the running thread is the first of its workgroup to start.
    bool is_first;
};

struct Kernel {
    Machine* machine;
    void (*run)(void** arguments);
    bool has_barriers;
    unsigned count;
    const unsigned long* sizes;
};
