// Silicon's bands from the pseudopotential of Cohen and Bergstresser, Phys. Rev. 141, 789.
//
// silicon_bands [STEPS] prints the levels at L, and at that many steps from Gamma to X. The units are atomic.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <tercet.hpp>

constexpr double pi = std::numbers::pi, electronvolts = 27.211386, side = 5.43 / 0.529177;
constexpr tercet::lattice fcc{0, side / 2, side / 2, side / 2, 0, side / 2, side / 2, side / 2, 0};
constexpr double cutoff = 10;  // About 400 waves.

using Levels = std::array<double, 8>;

// V(r) for atoms at +-(1, 1, 1) side / 8. The form factors go by |G|^2 in units of (2 pi / side)^2.
std::vector<double> potential(const tercet::device& device, const std::array<int64_t, 3>& grid) {
    const double unit = std::pow(2 * pi / side, 2) / 2;
    const tercet::waves g = tercet::plane_waves(fcc, {0, 0, 0}, 11.5 * unit);
    std::vector<std::complex<double>> terms, values(grid[0] * grid[1] * grid[2]);
    for (std::size_t i = 0; i < g.kinetic.size(); i++) {
        const long shell = std::lround(g.kinetic[i] / unit);
        const double rydbergs = shell == 3 ? -0.21 : shell == 8 ? 0.04 : shell == 11 ? 0.08 : 0;
        terms.push_back(rydbergs / 2 * std::cos(pi / 4 * (g.miller[3 * i] + g.miller[3 * i + 1] + g.miller[3 * i + 2])));
    }
    tercet::basis(g.miller, grid).to_grid(device, terms, {values, grid});
    std::vector<double> real;
    for (auto value : values) real.push_back(value.real());
    return real;
}

int main(int count, char** arguments) try {
    const int steps = count > 1 ? std::max(std::atoi(arguments[1]), 1) : 20;
    const tercet::device device;
    const auto grid = tercet::grid_shape(fcc, cutoff);
    const std::vector<double> local = potential(device, grid);

    const auto levels_at = [&](const std::array<double, 3>& k) {
        const tercet::waves waves = tercet::plane_waves(fcc, k, cutoff);
        const tercet::hamiltonian h(device, tercet::basis(waves.miller, grid), waves.kinetic, {local, grid});
        const auto preconditioner = h.preconditioner(device, 1.0);
        Levels levels;
        tercet::eigsh(device, h, levels, std::nullopt, {.preconditioner = preconditioner.get(), .rtol = 1e-4});
        return levels;
    };

    const double top = levels_at({0, 0, 0})[3];
    double gap = INFINITY;
    const auto print = [&](const char* name, const Levels& levels) {
        std::printf("%-6s", name);
        for (double level : levels) std::printf("%10.4f", (level - top) * electronvolts);
        std::printf("\n");
        gap = std::min(gap, (levels[4] - top) * electronvolts);
    };
    print("L", levels_at({0.5, 0.5, 0.5}));
    for (int step = 0; step <= steps; step++)
        print(step == 0 ? "Gamma" : step == steps ? "X" : "", levels_at({0, 0.5 * step / steps, 0.5 * step / steps}));
    std::printf("The indirect gap is %.4f eV.\n", gap);
} catch (const tercet::error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
