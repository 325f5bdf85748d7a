// The C++ wrapper, on problems with closed forms.
#include <cassert>
#include <cmath>
#include <tercet.hpp>

using numbers = std::vector<double>;
using complex = std::complex<double>;

static_assert(std::is_convertible_v<const numbers&, tercet::input>);
static_assert(std::is_convertible_v<std::span<double>, tercet::output>);
static_assert(!std::is_convertible_v<const numbers&, tercet::output>);
static_assert(!std::is_convertible_v<numbers&&, tercet::output>);
static_assert(!std::is_convertible_v<tercet::input, tercet::output>);
static_assert(!std::is_copy_constructible_v<tercet::device> && std::is_move_constructible_v<tercet::sparse_matrix>);

template <class T> bool near(const std::vector<T>& found, const std::vector<T>& expected) {
    return std::ranges::equal(found, expected, [](T a, T b) { return std::abs(a - b) < 1e-9; });
}

template <class Work> tercet_status failure(Work work) {
    try {
        work();
    } catch (const tercet::error& error) {
        return error.status();
    }
    return TERCET_OK;
}

void dense(const tercet::device& device) {
    const numbers upper{1, 2, 0, 3}, definite{2, 1, 1, 2};
    const tercet::input a{upper, {2, 2}}, s{definite, {2, 2}};
    numbers b(4), c(4), w(2), one(1), other(1);
    const tercet::output first{b, {2, 2}}, second{c, {2, 2}};
    tercet::gemm(device, a, {upper, {2, 2}, TERCET_COLUMN_MAJOR}, first, {.alpha = 2});
    assert(near(b, {10, 12, 12, 18}));
    tercet::inv(device, a, first);
    assert(near(b, {1, -2. / 3, 0, 1. / 3}));
    tercet::solve(device, a, numbers{5, 6}, w);
    assert(near(w, {1, 2}));
    tercet::lstsq(device, a, numbers{8, 9}, w);
    assert(near(w, {2, 3}));
    tercet::cholesky(device, s, first);
    assert(near(b, {std::sqrt(2), 0, std::sqrt(0.5), std::sqrt(1.5)}));
    tercet::qr(device, s, first, second);
    tercet::gemm(device, first, second, first);
    assert(near(b, definite));
    tercet::eigh(device, s, w, first);
    assert(near(w, {1, 3}) && std::abs(b[1] - b[3]) < 1e-9);
    tercet::eigh_generalized(device, s, s, w, first);
    assert(near(w, {1, 1}));
    tercet::eigvalsh(device, s, one, {.skip = 1});
    assert(near(one, {3}));
    tercet::svd(device, s, first, w, second);
    assert(near(w, {3, 1}));
    tercet::svdvals(device, {upper, {4, 1}}, one);
    assert(near(one, {std::sqrt(14)}));
    std::vector<complex> values(2), vectors(4);
    tercet::eig(device, a, values, {vectors, {2, 2}});
    assert(std::abs(values[0] * values[1] - 3.0) < 1e-9);
    tercet::eigvals(device, s, values);
    assert(std::abs(values[0] + values[1] - 4.0) < 1e-9);
    tercet::det(device, a, {one, {}});
    assert(near(one, {3}));
    tercet::slogdet(device, a, {one, {}}, {other, {}});
    assert(near(one, {1}) && near(other, {std::log(3)}));
    tercet::expm(device, a, first);
    assert(near(b, {std::exp(1), std::exp(3) - std::exp(1), 0, std::exp(3)}));
    assert(failure([&] { tercet::inv(device, {upper, {3, 3}}, first); }) == TERCET_INVALID_ARGUMENT);
    assert(failure([&] { tercet::inv(device, {numbers(4), {2, 2}}, first); }) == TERCET_SINGULAR);
}

void buffers_and_transforms(const tercet::device& device) {
    numbers own{1, 2, 3, 4};
    const tercet::buffer<double> signal(device, 4, own.data());
    const tercet::buffer<complex> spectrum(device, 3);
    const tercet::fft_plan plan(TERCET_FFT_REAL, 4, TERCET_SCALE_NONE);
    plan.forward(device, signal, spectrum);
    plan.backward(device, spectrum, signal);
    device.synchronize();
    std::vector<complex> terms(3);
    tercet::copy(device, spectrum, terms);
    assert(near(terms, {10, {-2, 2}, -2}) && near(own, {4, 8, 12, 16}) && spectrum.address(device)[1] == terms[1]);
}

void operators(const tercet::device& device) {
    const std::vector<int> first{0}, second{1}, both{0, 1}, offsets{0, 1, 2};
    numbers x(2);
    auto a = tercet::sparse_matrix::ldu(device, first, second, numbers{1}, numbers{9, 9}, numbers{1});
    tercet::preconditioner m(device, TERCET_FACTORIZATION, a);
    a.set_ldu(device, numbers{1}, numbers{2, 2}, numbers{1});
    m.update(device, a);
    assert(tercet::krylov(device, TERCET_CG, a, numbers{4, 5}, x, {.preconditioner = m.get()}).iterations == 1);
    assert(near(x, {1, 2}));
    a = tercet::sparse_matrix::csr(device, 2, 2, offsets, both, numbers{1, 1});
    a.set_values(device, numbers{2, 3});
    a.apply(device, x, x);
    tercet::sparse_matrix::coo(device, 2, 2, first, second, numbers{5}).apply(device, x, x, TERCET_ADJOINT);
    assert(near(x, {0, 10}));

    // It outlives a move to its base class.
    const tercet::linear_operator scaling = tercet::callback<double>(device, 50, 50, [](auto v, auto y) {
        for (std::size_t i = 0; i < v.size(); i++) y[i] = (i + 1) * v[i];
    });
    tercet::eigsh(device, scaling, x, std::nullopt);
    assert(near(x, {1, 2}));
    try {
        tercet::callback<double>(device, 2, 2, [](auto, auto) { throw 42; }).apply(device, x, x);
        assert(false);
    } catch (int thrown) {
        assert(thrown == 42);
    }
}

void plane_waves(const tercet::device& device) {
    const tercet::basis basis(std::vector<int32_t>{0, 0, 0, 0, 0, 1}, {1, 1, 4});
    std::vector<complex> band{1, 2}, grid(4), back(2);
    numbers density(4);
    basis.to_grid(device, band, {grid, {1, 1, 4}});
    basis.from_grid(device, {grid, {1, 1, 4}}, back);
    basis.density(device, {band, {1, 2}}, numbers{2}, {density, {1, 1, 4}});
    assert(near(grid, {3, {1, 2}, -1, {1, -2}}) && near(back, band) && near(density, {18, 10, 2, 10}));
    tercet::hamiltonian h(device, basis, numbers{0, 1}, {density, {1, 1, 4}});
    h.set_potential(device, {numbers(4, 3), {1, 1, 4}});
    h.set_projectors(device, {numbers{1, 0}, {1, 2}}, numbers{10});
    h.apply(device, band, back);
    assert(near(back, {13, 8}));
}

int main() {
    const tercet::device device("cpu", {.threads = 1});
    assert(device.name() == "cpu" && device.threads() == 1);
    assert(failure([] { tercet::device("tpu"); }) == TERCET_INVALID_ARGUMENT);
    dense(device);
    buffers_and_transforms(device);
    operators(device);
    plane_waves(device);
}
