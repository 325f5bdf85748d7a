// Four OpenMP threads share a device and a matrix, which one of them keeps changing. Others open their own handles.
// It prints the device's budget, and the threads that the process has beyond OpenMP's. The argument is `threads`.
#include <assert.h>
#include <dirent.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <tercet.h>
#include <unistd.h>

enum { CALLERS = 4, BATCH = 20000, N = 1000 };

static int threads_now(void) {
    int count = -2;
    DIR *folder = opendir("/proc/self/task");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static tercet_array vector(void *data, int32_t dtype) {
    return (tercet_array){.data = data, .dtype = dtype, .ndim = 1, .shape = {N}};
}

static void eigenvalues(const tercet_device *device, double shift) {
    double(*a)[4] = malloc(BATCH * sizeof *a), (*w)[2] = malloc(BATCH * sizeof *w);
    for (int i = 0; i < BATCH; i++) a[i][0] = a[i][3] = shift, a[i][1] = a[i][2] = i;
    tercet_array matrices = tercet_host_array(a, TERCET_FLOAT64, 3, (int64_t[]){BATCH, 2, 2}, TERCET_ROW_MAJOR);
    tercet_array values = tercet_host_array(w, TERCET_FLOAT64, 2, (int64_t[]){BATCH, 2}, TERCET_ROW_MAJOR);
    assert(!tercet_eigh(device, &matrices, NULL, NULL, &values, NULL));
    for (int i = 0; i < BATCH; i++) assert(fabs(w[i][1] - shift - i) < 1e-9);
    free(a), free(w);
}

// The matrix is always a multiple of the identity, so a solution is a constant unless it saw a change half made.
static void solve(const tercet_device *device, const tercet_operator *matrix, double new_diagonal) {
    double given[N], x[N];
    tercet_array b = vector(given, TERCET_FLOAT64), solution = vector(x, TERCET_FLOAT64);
    for (int i = 0; i < N; i++) given[i] = new_diagonal;
    if (omp_get_thread_num() == 0) assert(!tercet_sparse_set_values(device, matrix, &b));
    assert(!tercet_krylov(device, TERCET_CG, matrix, &b, NULL, &solution, NULL));
    for (int i = 0; i < N; i++) assert(x[i] > 0 && x[i] == x[0]);
}

int main(int count, char **arguments) {
    const tercet_device_options options = {.threads = count > 1 ? atoi(arguments[1]) : 0};
    int32_t places[N];
    double ones[N];
    for (int i = 0; i < N; i++) places[i] = i, ones[i] = 1;
    tercet_array indices = vector(places, TERCET_INT32), values = vector(ones, TERCET_FLOAT64);
    tercet_device *shared;
    tercet_operator *matrix;
    assert(!tercet_device_open(NULL, &options, &shared));
    assert(!tercet_sparse_coo(shared, N, N, 0, &indices, &indices, &values, &matrix));

#pragma omp parallel num_threads(CALLERS)
    for (int round = 1; round <= 10; round++) {
        tercet_device *own;
        assert(!tercet_device_open(NULL, &options, &own));
        eigenvalues(round % 2 ? own : shared, omp_get_thread_num());
        solve(own, matrix, round);
        tercet_device_free(own);
    }
    // Threads that lost the race to start have a moment to end.
    for (int wait = 0; wait < 500 && threads_now() - CALLERS >= tercet_device_threads(shared); wait++) usleep(10000);
    printf("%d %d\n", tercet_device_threads(shared), threads_now() - CALLERS);
    tercet_operator_free(matrix);
    tercet_device_free(shared);
}
