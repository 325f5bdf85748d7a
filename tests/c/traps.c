// A caller that traps floating-point exceptions, rounds upwards, and flushes subnormal numbers where it can.
#define _GNU_SOURCE
#include <assert.h>
#include <fenv.h>
#include <math.h>
#include <tercet.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { BATCH = 20001 };

static int32_t twice(void *calls, int64_t count, const void *x, void *y) {
    assert(fegetround() == FE_UPWARD);
    for (int i = 0; i < count; i++) ((double *)y)[i] = 2 * ((const double *)x)[i];
    ++*(int *)calls;
    return 0;
}

int main(void) {
    static double a[BATCH][3][3], s[BATCH][3];
    for (int i = 0; i < BATCH; i++) a[i][0][1] = i + 2, a[i][2][0] = -1;
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
    tercet_device *device;
    assert(!tercet_device_open("cpu", &(tercet_device_options){.threads = 2}, &device));

    tercet_array matrices = tercet_host_array(a, TERCET_FLOAT64, 3, (int64_t[]){BATCH, 3, 3}, TERCET_ROW_MAJOR);
    tercet_array values = tercet_host_array(s, TERCET_FLOAT64, 2, (int64_t[]){BATCH, 3}, TERCET_ROW_MAJOR);
    assert(!tercet_svd(device, &matrices, NULL, &values, NULL));
    assert(!fetestexcept(FE_ALL_EXCEPT));
    for (int i = 0; i < BATCH; i++) assert(fabs(s[i][0] / (i + 2) - 1) + fabs(s[i][1] - 1) + s[i][2] < 1e-10);

    union { double value; int64_t bits; } x = {.bits = 3}, y;
    double two = 2;
    tercet_array factor = {.data = &two, .dtype = TERCET_FLOAT64, .ndim = 2, .shape = {1, 1}}, from = factor, to = factor;
    from.data = &x, to.data = &y;
    assert(!tercet_gemm(device, TERCET_PLAIN, TERCET_PLAIN, 1, &factor, &from, 0, &to) && y.bits == 6);

    int calls = 0;
    tercet_operator *doubling;
    tercet_callback callback = {.multiply = twice, .context = &calls, .rows = 1, .columns = 1, .dtype = TERCET_FLOAT64};
    assert(!tercet_callback_create(device, &callback, &doubling));
    assert(!tercet_apply(device, TERCET_PLAIN, doubling, &factor, &to) && calls > 0 && y.value == 4);

    assert(fegetround() == FE_UPWARD);
    tercet_operator_free(doubling);
    tercet_device_free(device);
}
