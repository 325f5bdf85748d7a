// Column-major Hermitian eigenproblems, by plane rotations: first to a tridiagonal, and then QR steps.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "numbers.h"

namespace {

struct Solver { bool is_deterministic = false; };

constexpr size_t ROOM_BYTES = 1000;

struct Problem {
    long n;
    bool with_vectors;
    std::vector<Number> a, v;

    Number& at(long row, long column) { return a[row + column * n]; }

    // The similarity on i and i + 1 that turns (x, y) onto its first axis, within the given range.
    void rotate(long i, Number x, Number y, long first, long end) {
        double length = hypot(abs(x), abs(y));
        if (y == 0.0 || length < 1e-290) return;
        Number c = x / length, s = y / length;
        auto mix = [](Number& p, Number& q, Number c, Number s) {
            Number old = p;
            p = c * old + s * q, q = conj(c) * q - conj(s) * old;
        };
        for (long k = first; k < end; k++) mix(at(i, k), at(i + 1, k), conj(c), conj(s));
        for (long k = first; k < end; k++) mix(at(k, i), at(k, i + 1), c, s);
        for (long k = 0; with_vectors && k < n; k++) mix(v[k + i * n], v[k + (i + 1) * n], c, s);
    }

    bool solve() {
        double norm = 0;
        for (Number entry : a) norm = std::max(norm, abs(entry));
        for (long j = 0; j < n; j++)
            for (long i = n - 2; i > j; i--) {
                rotate(i, at(i, j), at(i + 1, j), j, n);
                at(i + 1, j) = at(j, i + 1) = 0;
            }
        auto is_coupled = [&](long i) { return abs(at(i, i - 1)) > 2e-16 * norm; };
        for (long last = n - 1, steps = 0; last > 0; steps++) {
            if (steps > 100 * n) return false;
            long first = last;
            while (first > 0 && is_coupled(first)) first--;
            if (first > 0) at(first, first - 1) = at(first - 1, first) = 0;
            if (first == last) {
                last--;
                continue;
            }
            double half = (at(last - 1, last - 1) - at(last, last)).real() / 2, coupling = abs(at(last, last - 1));
            double shift = at(last, last).real() - coupling * coupling / (half + copysign(hypot(half, coupling), half));
            for (long i = first; i < last; i++) {
                long column = std::max(first, i - 1);
                rotate(i, i == first ? at(i, i).real() - shift : at(i, column), at(i + 1, column), column, std::min(last + 1, i + 3));
                if (i > first) at(i + 1, column) = at(column, i + 1) = 0;
                at(i, i + 1) = conj(at(i + 1, i));
            }
        }
        return true;
    }
};

int solve(long n, bool with_vectors, Numbers matrices, Numbers values, long member) {
    Problem problem{n, with_vectors, std::vector<Number>(n * n), std::vector<Number>(n * n)};
    for (long j = 0; j < n; j++)
        for (long i = j; i < n; i++) {
            problem.at(j, i) = conj(problem.at(i, j) = matrices[(member * n + j) * n + i]);
            problem.v[i + j * n] = i == j;
            if (!std::isfinite(abs(problem.at(i, j)))) abort();
        }
    if (!problem.solve()) return 1;
    std::vector<long> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](long i, long j) { return problem.at(i, i).real() < problem.at(j, j).real(); });
    for (long j = 0; j < n; j++) {
        values.set(member * n + j, problem.at(order[j], order[j]));
        for (long i = 0; i < n; i++) matrices.set((member * n + j) * n + i, with_vectors ? problem.v[i + order[j] * n] : NAN);
    }
    return 0;
}

}

EXPORT int cusolverGetVersion(int* version) { return *version = 11703, 0; }
EXPORT int cusolverDnCreate(Solver** solver) { return *solver = new Solver, 0; }
EXPORT int cusolverDnCreateParams(int** options) { return *options = new int, 0; }
EXPORT int cusolverDnSetDeterministicMode(Solver* solver, int mode) { return solver->is_deterministic = mode == 1, 0; }

EXPORT int cusolverDnXsyevBatched_bufferSize(Solver*, int*, int, int, long, int, void*, long, int, void*, int, size_t* on_card, size_t* on_host, long batch) {
    // The room for more than two matrices never fits.
    return *on_host = ROOM_BYTES, *on_card = batch > 2 ? size_t(1) << 40 : ROOM_BYTES, 0;
}

EXPORT int cusolverDnXsyevBatched(Solver* solver, int*, int job, int fill, long n, int type, void* a, long lda, int real, void* w, int compute,
                                  void* on_card, size_t card_bytes, void* on_host, size_t host_bytes, int* failures, long batch) {
    bool is_typed = (type & ~5) == 0 && real == (type & 1) && compute == type;
    if (!solver->is_deterministic || !is_typed || fill != 0 || lda != n || n * lda * batch >> 31) return 3;
    if (card_bytes < ROOM_BYTES || host_bytes < ROOM_BYTES) return 3;
    return enqueue(false, [=] {
        if (std::count((char*)on_card, (char*)on_card + ROOM_BYTES, 0) != ROOM_BYTES) return int(FAULT);
        memset(on_card, 1, ROOM_BYTES), memset(on_host, 1, ROOM_BYTES);
        for (long member = 0; member < batch; member++)
            failures[member] = solve(n, job == 1, {a, real == 1, type >= 4}, {w, real == 1, false}, member);
        return 0;
    });
}
