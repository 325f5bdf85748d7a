// Times small calls from C, by rows or with any argument by columns. The crate tercet-c has the same in Rust.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tercet.h>
#include <time.h>

enum { N = 4, CALLS = 2000, ROUNDS = 100 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void check(tercet_status status) {
    if (status) fprintf(stderr, "%s\n", tercet_last_error()), exit(1);
}

// Prints the name, the least time of a call in nanoseconds, and a number of its result.
#define TIME(name, call, result)                                 \
    do {                                                         \
        double least = INFINITY;                                 \
        for (int round = 0; round < ROUNDS; round++) {           \
            const double start = now();                          \
            for (int each = 0; each < CALLS; each++) check(call); \
            least = fmin(least, (now() - start) / CALLS);        \
        }                                                        \
        printf("%s %.1f %.17e\n", name, least, result);          \
    } while (0)

int main(int count, char **arguments) {
    (void)arguments;
    const int order = count > 1 ? TERCET_COLUMN_MAJOR : TERCET_ROW_MAJOR;
    tercet_device *device;
    check(tercet_device_open("cpu", &(tercet_device_options){.threads = 1}, &device));
    double a[N * N], b[N * N], w[N];
    double complex signal[N * N], spectrum[N * N];
    for (int at = 0; at < N * N; at++) signal[at] = a[at] = 1.0 / (1 + at / N + at % N);
    const int64_t square[] = {N, N}, whole[] = {N * N}, longer[] = {N + 1};
    const tercet_array matrix = tercet_host_array(a, TERCET_FLOAT64, 2, square, order);
    const tercet_array result = tercet_host_array(b, TERCET_FLOAT64, 2, square, order);
    const tercet_array vector = tercet_host_array(a, TERCET_FLOAT64, 1, square, order);
    const tercet_array values = tercet_host_array(w, TERCET_FLOAT64, 1, square, order);
    TIME("gemm", tercet_gemm(device, TERCET_PLAIN, TERCET_PLAIN, 1, &matrix, &matrix, 0, &result), b[0]);
    TIME("eigh", tercet_eigh(device, &matrix, NULL, NULL, &values, &result), w[N - 1]);
    TIME("solve", tercet_solve(device, &matrix, &vector, &values), w[0]);
    TIME("solve_four", tercet_solve(device, &matrix, &matrix, &result), b[0]);

    tercet_fft_plan *plan;
    check(tercet_fft_plan_create(TERCET_FFT_COMPLEX, 1, whole, NULL, TERCET_SCALE_BACKWARD, &plan));
    const tercet_array x = tercet_host_array(signal, TERCET_COMPLEX128, 1, whole, order);
    const tercet_array y = tercet_host_array(spectrum, TERCET_COMPLEX128, 1, whole, order);
    TIME("fft", tercet_fft_forward(device, plan, &x, &y), creal(spectrum[1]));

    tercet_operator *sparse;
    const tercet_array offsets = tercet_host_array((int32_t[]){0, 1, 2, 3, 4}, TERCET_INT32, 1, longer, order);
    const tercet_array indices = tercet_host_array((int32_t[]){3, 2, 1, 0}, TERCET_INT32, 1, square, order);
    check(tercet_sparse_csr(device, N, N, 0, &offsets, &indices, &vector, &sparse));
    TIME("sparse", tercet_apply(device, TERCET_PLAIN, sparse, &vector, &values), w[0]);
}
