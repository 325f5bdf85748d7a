// A caller's own memory and stream on the emulated card, whose streams run only when something waits for them.
// So the answers are right only if Tercet's work waits for the stream, and the stream for Tercet's.
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <tercet.h>

static int (*create)(void **stream, unsigned flags);
static int (*queue)(void *stream, void (*work)(void *), void *data);
static int (*wait_for)(void *stream);

// The emulated card's memory is the host's.
static _Alignas(256) double memory[3][32];
static double seen[4];
static void *stream;

static void fill(void *a) { memcpy(a, (double[]){1, 2, 3, 4}, sizeof seen); }
static void look(void *c) { memcpy(seen, c, sizeof seen); }

static void triple(void *job) {
    double **ends = job;
    for (int i = 0; i < 4; i++) ends[1][i] = 3 * ends[0][i];
    free(job);
}

static int32_t multiply(void *context, int64_t count, const void *x, void *y) {
    const void **job = malloc(2 * sizeof *job);
    job[0] = x, job[1] = y;
    return context != NULL || count != 1 || queue(stream, triple, job);
}

int main(int count, char **arguments) {
    assert(count == 3);
    const int is_hip = !strcmp(arguments[1], "hip");
    void *driver = dlopen(arguments[2], RTLD_NOW);
    *(void **)&create = dlsym(driver, is_hip ? "hipStreamCreateWithFlags" : "cuStreamCreate");
    *(void **)&queue = dlsym(driver, is_hip ? "hipLaunchHostFunc" : "cuLaunchHostFunc");
    *(void **)&wait_for = dlsym(driver, is_hip ? "hipStreamSynchronize" : "cuStreamSynchronize");
    assert(!create(&stream, 1));

    tercet_device *device;
    assert(!tercet_device_open(arguments[1], &(tercet_device_options){.stream = stream}, &device));
    tercet_buffer *buffers[3];
    double *pointers[3] = {memory[0] + 3, memory[1], memory[2]};
    for (int i = 0; i < 3; i++) assert(!tercet_buffer_borrow(device, TERCET_FLOAT64, 4, pointers[i], &buffers[i]));
    void *address;
    assert(!tercet_buffer_address(device, buffers[0], &address) && address == pointers[0]);

    tercet_array a = tercet_resident_array(buffers[0], 2, (int64_t[]){2, 2}, TERCET_ROW_MAJOR);
    tercet_array c = tercet_resident_array(buffers[1], 2, (int64_t[]){2, 2}, TERCET_COLUMN_MAJOR);
    queue(stream, fill, pointers[0]);
    assert(!tercet_gemm(device, TERCET_PLAIN, TERCET_PLAIN, 1, &a, &a, 0, &c));
    queue(stream, look, pointers[1]);
    assert(pointers[1][0] == 0);  // The host has not waited.
    wait_for(stream);
    assert(seen[0] == 7 && seen[1] == 15 && seen[2] == 10 && seen[3] == 22);

    tercet_operator *tripling;
    const tercet_callback callback = {
        .multiply = multiply, .rows = 4, .columns = 4, .dtype = TERCET_FLOAT64, .takes_device_pointers = 1};
    assert(!tercet_callback_create(device, &callback, &tripling));
    double b[4] = {3, 6, 9, 12};
    tercet_array sides = {.data = b, .dtype = TERCET_FLOAT64, .ndim = 1, .shape = {4}};
    tercet_array x = tercet_resident_array(buffers[2], 1, (int64_t[]){4}, TERCET_ROW_MAJOR);
    assert(!tercet_krylov(device, TERCET_CG, tripling, &sides, NULL, &x, NULL));
    queue(stream, look, pointers[2]);
    wait_for(stream);
    for (int i = 0; i < 4; i++) assert(seen[i] > i + 1 - 1e-12 && seen[i] < i + 1 + 1e-12);

    tercet_operator_free(tripling);
    for (int i = 0; i < 3; i++) tercet_buffer_free(buffers[i]);
    tercet_device_free(device);
}
