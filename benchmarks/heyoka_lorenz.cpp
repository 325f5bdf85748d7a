// heyoka's batch mode on the Lorenz ensemble, with no Python in the loop. `ode.py` compiles and runs it.
//
// Its arguments are the members, the tolerance, the batch size and the threads. ρ runs evenly from 0
// to 21. It writes doubles: the best time in seconds, and then each member's final state.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include <heyoka/expression.hpp>
#include <heyoka/kw.hpp>
#include <heyoka/taylor.hpp>

using Solver = heyoka::taylor_adaptive_batch<double>;

constexpr int ROUNDS = 10;

static void propagate(Solver &solver, long first, long end, long members, double *final) {
    const long size = solver.get_batch_size();
    double *state = solver.get_state_data(), *rho = solver.get_pars_data();
    for (long start = first; start < end; start += size) {
        for (long lane = 0; lane < size; ++lane) {
            state[lane] = 1;
            state[size + lane] = state[2 * size + lane] = 0;
            rho[lane] = 21.0 * std::min(start + lane, end - 1) / (members - 1);
        }
        solver.set_time(0.0);
        solver.propagate_until(1.0);
        for (long lane = 0; lane < std::min(size, end - start); ++lane)
            for (long part = 0; part < 3; ++part)
                final[3 * (start + lane) + part] = state[part * size + lane];
    }
}

int main(int, char **arguments) {
    using namespace heyoka;
    const long members = std::atol(arguments[1]), threads = std::atol(arguments[4]);
    const unsigned size = std::atoi(arguments[3]);
    auto [x, y, z] = make_vars("x", "y", "z");
    const Solver model({prime(x) = 10. * (y - x), prime(y) = x * (par[0] - z) - y,
                        prime(z) = x * y - 8. / 3 * z},
                       std::vector<double>(3 * size), size, kw::tol = std::atof(arguments[2]),
                       kw::fast_math = true);
    std::vector<Solver> solvers(threads, model);
    std::vector<double> output(1 + 3 * members);
    output[0] = 1e300;
    for (int round = 0; round < ROUNDS; ++round) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::thread> workers;
        for (long own = 0; own < threads; ++own)
            workers.emplace_back(propagate, std::ref(solvers[own]), members * own / threads,
                                 members * (own + 1) / threads, members, &output[1]);
        for (auto &worker : workers) worker.join();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        output[0] = std::min(output[0], taken.count());
    }
    std::fwrite(output.data(), sizeof(double), output.size(), stdout);
}
