// The bands of a chain with two hoppings (Su, Schrieffer and Heeger), as one batch of Hermitian matrices.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tercet.h>

enum { POINTS = 1000 };

static double complex h[POINTS][2][2], states[POINTS][2][2];
static double energies[POINTS][2];

static void check(tercet_status status) {
    if (status != TERCET_OK) {
        fprintf(stderr, "%s\n", tercet_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    const double inner = 1.0, outer = 1.5, pi = acos(-1.0);
    for (int k = 0; k < POINTS; k++) {
        h[k][1][0] = inner + outer * cexp(2 * pi * I * k / POINTS);
        h[k][0][1] = conj(h[k][1][0]);
    }

    // NULL opens the backend that TERCET_BACKEND names, or else the CPU.
    tercet_device *device;
    check(tercet_device_open(NULL, NULL, &device));
    tercet_array a = {.data = h, .dtype = TERCET_COMPLEX128, .ndim = 3, .shape = {POINTS, 2, 2}};
    tercet_array w = {.data = energies, .dtype = TERCET_FLOAT64, .ndim = 2, .shape = {POINTS, 2}};
    tercet_array v = {.data = states, .dtype = TERCET_COMPLEX128, .ndim = 3, .shape = {POINTS, 2, 2}};
    check(tercet_eigh(device, &a, NULL, NULL, &w, &v));

    // The Zak phase is that of the product of the lower band's overlaps around the zone.
    double gap = INFINITY;
    double complex loop = 1;
    for (int k = 0; k < POINTS; k++) {
        const int next = (k + 1) % POINTS;
        gap = fmin(gap, energies[k][1] - energies[k][0]);
        loop *= conj(states[k][0][0]) * states[next][0][0] + conj(states[k][1][0]) * states[next][1][0];
    }
    printf("On %s the gap is %.6f, and the Zak phase is %.6f pi.\n", tercet_device_name(device), gap, fabs(carg(loop)) / pi);
    tercet_device_free(device);
    return EXIT_SUCCESS;
}
