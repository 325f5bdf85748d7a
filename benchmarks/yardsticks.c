/* Tercet's methods in plain C, with one member in each lane, as a measure of what compiled code can reach.
   They have none of the checks that Tercet's solvers make. Build with -O3 -march=native. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX512F__
#define LANES 8
#else
#define LANES 4
#endif

/* WAYS vectors are worked on side by side. The benchmark tries several counts. */
#define WIDTH (LANES * WAYS)
#define EACH for (int way = 0; way < WAYS; way++)

typedef double real __attribute__((vector_size(8 * LANES)));
typedef int64_t mask __attribute__((vector_size(8 * LANES)));

static inline real all(double x) { return (real){0} + x; }
static inline real pick(mask m, real yes, real no) { return (real)((m & (mask)yes) | (~m & (mask)no)); }
static inline real size(real x) { return (real)((mask)x & INT64_MAX); }
static inline real larger(real a, real b) { return pick(a > b, a, b); }
static inline real smaller(real a, real b) { return pick(a < b, a, b); }

static inline int any(const mask *masks) {
    mask some = {0};
    EACH some |= masks[way];
    int64_t found = 0;
    for (int lane = 0; lane < LANES; lane++) found |= some[lane];
    return found != 0;
}

/* Tsitouras's coefficients. The last row is the solution's, and after it come the error's. */
static const double A[7][7] = {
    {0.161},
    {-0.008480655492356989, 0.335480655492357},
    {2.8971530571054935, -6.359448489975075, 4.3622954328695815},
    {5.325864828439257, -11.748883564062828, 7.4955393428898365, -0.09249506636175525},
    {5.86145544294642, -12.92096931784711, 8.159367898576159, -0.071584973281401, -0.028269050394068383},
    {0.09646076681806523, 0.01, 0.4798896504144996, 1.379008574103742, -3.290069515436081, 2.324710524099774},
    {-0.00178001105222577714, -0.0008164344596567469, 0.007880878010261995, -0.1447110071732629, 0.5823571654525552,
     -0.45808210592918697, 0.015151515151515152},
};

static inline void lorenz_slope(const real y[3], real rho, real slope[3]) {
    slope[0] = 10 * (y[1] - y[0]);
    slope[1] = y[0] * (rho - y[2]) - y[1];
    slope[2] = y[0] * y[1] - 8.0 / 3 * y[2];
}

/* log2 x within 0.09, from its bits. */
static inline real rough_log2(real x) {
    return ((real)((mask)x >> 32 | 0x4330000000000000) - 0x1p52) * 0x1p-20 - 1022.96;
}

/* From (1, 0, 0) to t = 1, with a PI controller. The count is a multiple of WIDTH. */
void lorenz(size_t count, const double *rhos, double tolerance, double *results) {
    for (size_t first = 0; first < count; first += WIDTH) {
        real rho[WAYS], t[WAYS], h[WAYS], last[WAYS], y[WAYS][3], k[WAYS][7][3], new[WAYS][3];
        mask runs[WAYS];
        memcpy(rho, rhos + first, sizeof rho);
        EACH {
            t[way] = last[way] = y[way][1] = y[way][2] = all(0), y[way][0] = all(1), h[way] = all(0.004);
            lorenz_slope(y[way], rho[way], k[way][0]);
        }
        do {
            EACH h[way] = smaller(h[way], 1 - t[way]);
#pragma GCC unroll 6
            for (int stage = 0; stage < 6; stage++) EACH {
#pragma GCC unroll 3
                for (int i = 0; i < 3; i++) {
                    real sum = A[stage][0] * k[way][0][i];
#pragma GCC unroll 6
                    for (int j = 1; j <= stage; j++) sum += A[stage][j] * k[way][j][i];
                    new[way][i] = y[way][i] + h[way] * sum;
                }
                lorenz_slope(new[way], rho[way], k[way][stage + 1]);
            }
            EACH {
                real square = all(1e-30);
                for (int i = 0; i < 3; i++) {
                    real error = A[6][0] * k[way][0][i];
                    for (int j = 1; j < 7; j++) error += A[6][j] * k[way][j][i];
                    error *= h[way] / (tolerance + tolerance * larger(size(y[way][i]), size(new[way][i])));
                    square += error * error * (1.0 / 3);
                }
                mask accepts = square <= 1;
                real log = 0.5 * rough_log2(square);
                real factor = 1 + 0.0866 * smaller(larger(-0.152 - 0.17 * log + 0.04 * last[way], all(-2.3)), all(3));
                factor *= factor, factor *= factor, factor *= factor;
                for (int i = 0; i < 3; i++) {
                    y[way][i] = pick(accepts, new[way][i], y[way][i]);
                    k[way][0][i] = pick(accepts, k[way][6][i], k[way][0][i]);
                }
                t[way] = pick(accepts, t[way] + h[way], t[way]);
                last[way] = pick(accepts, larger(log, all(-13)), last[way]);
                h[way] *= factor;
                runs[way] = t[way] < 1;
            }
        } while (any(runs));
        for (int lane = 0; lane < WIDTH; lane++)
            for (int i = 0; i < 3; i++) results[3 * (first + lane) + i] = y[lane / LANES][i][lane % LANES];
    }
}

/* Both to the last digit or two, for angles of a few turns. */
static inline void sin_cos(real x, real *sine, real *cosine) {
    real shifted = x * 0.6366197723675814 + 0x1.8p52, quarters = shifted - 0x1.8p52;
    real r = x - quarters * 1.5707963267948966 - quarters * 6.123233995736766e-17, q = r * r;
    real s = r + r * q * (-1.0 / 6 + q * (1.0 / 120 + q * (-1.0 / 5040 + q * (1.0 / 362880 + q * (-1.0 / 39916800 +
             q * (1.0 / 6227020800 + q * (-1.0 / 1307674368000)))))));
    real c = 1 + q * (-0.5 + q * (1.0 / 24 + q * (-1.0 / 720 + q * (1.0 / 40320 + q * (-1.0 / 3628800 +
             q * (1.0 / 479001600 + q * (-1.0 / 87178291200 + q * (1.0 / 20922789888000))))))));
    mask turn = (mask)shifted, is_odd = (turn & 1) == 1;
    *sine = (real)((mask)pick(is_odd, c, s) ^ (turn & 2) << 62);
    *cosine = (real)((mask)pick(is_odd, s, c) ^ ((turn + 1) & 2) << 62);
}

/* Newton's method for x − e sin x = m, from the given starts. */
void kepler(size_t count, const double *starts, const double *es, const double *ms, double *roots) {
    for (size_t first = 0; first < count; first += WIDTH) {
        real x[WAYS], e[WAYS], m[WAYS];
        mask runs[WAYS];
        memcpy(x, starts + first, sizeof x), memcpy(e, es + first, sizeof e), memcpy(m, ms + first, sizeof m);
        do EACH {
            real sine, cosine;
            sin_cos(x[way], &sine, &cosine);
            real step = (x[way] - e[way] * sine - m[way]) / (1 - e[way] * cosine);
            x[way] -= step;
            runs[way] = size(step) > 1e-9 * size(x[way]);
        } while (any(runs));
        memcpy(roots + first, x, sizeof x);
    }
}
