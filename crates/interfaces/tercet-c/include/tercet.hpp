// Tercet's C++20 wrapper: handles that free themselves, arrays from spans, and exceptions for statuses.
// tercet.h describes each function, and the manual's page "C, C++ and Fortran" the rest.
#ifndef TERCET_HPP
#define TERCET_HPP

#include <array>
#include <complex>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tercet.h"

namespace tercet {

class error : public std::runtime_error {
public:
    error(tercet_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
    tercet_status status() const noexcept { return status_; }

private:
    tercet_status status_;
};

namespace detail {

// What a callback has thrown, on its way round the C library.
inline thread_local std::exception_ptr thrown;

template <class T> constexpr int32_t dtype() {
    if constexpr (std::is_same_v<T, float>) return TERCET_FLOAT32;
    else if constexpr (std::is_same_v<T, double>) return TERCET_FLOAT64;
    else if constexpr (std::is_same_v<T, std::complex<float>>) return TERCET_COMPLEX64;
    else if constexpr (std::is_same_v<T, std::complex<double>>) return TERCET_COMPLEX128;
    else {
        static_assert(std::is_integral_v<T> && std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                      "Tercet takes float, double, their std::complex, and signed integers of 32 or 64 bits");
        return sizeof(T) == 4 ? TERCET_INT32 : TERCET_INT64;
    }
}

template <class H, void (*Free)(H*)> struct deleter {
    void operator()(H* handle) const noexcept { Free(handle); }
};

// It owns a handle, and can be moved but not copied. get() gives the handle, for the functions of tercet.h.
template <class H, void (*Free)(H*)> class owner {
public:
    H* get() const noexcept { return handle_.get(); }

protected:
    template <class Make, class... Arguments> void create(Make make, Arguments... arguments);

private:
    std::unique_ptr<H, deleter<H, Free>> handle_;
};

}  // namespace detail

// Throws unless the status is TERCET_OK: a tercet::error, or whatever a callback threw.
inline void check(tercet_status status) {
    if (status == TERCET_OK) return;
    if (status == TERCET_CALLBACK_FAILED && detail::thrown) std::rethrow_exception(std::exchange(detail::thrown, nullptr));
    throw error(status, tercet_last_error());
}

template <class H, void (*Free)(H*)> template <class Make, class... Arguments>
void detail::owner<H, Free>::create(Make make, Arguments... arguments) {
    H* made = nullptr;
    check(make(arguments..., &made));
    handle_.reset(made);
}

class device : public detail::owner<tercet_device, tercet_device_free> {
public:
    explicit device(const char* name = nullptr, const tercet_device_options& options = {}) {
        create(tercet_device_open, name, &options);
    }
    std::string name() const { return tercet_device_name(get()); }
    int threads() const noexcept { return tercet_device_threads(get()); }
    void synchronize() const { check(tercet_synchronize(get())); }
};

// Elements in a device's memory.
template <class T> class buffer : public detail::owner<tercet_buffer, tercet_buffer_free> {
public:
    // Zeros.
    buffer(const device& on, int64_t size) : size_(size) {
        create(tercet_buffer_create, on.get(), detail::dtype<T>(), size);
    }
    // The caller's own memory on that device, which must outlive the buffer.
    buffer(const device& on, int64_t size, T* borrowed) : size_(size) {
        create(tercet_buffer_borrow, on.get(), detail::dtype<T>(), size, static_cast<void*>(borrowed));
    }
    int64_t size() const noexcept { return size_; }
    T* address(const device& on) const {
        void* found = nullptr;
        check(tercet_buffer_address(on.get(), get(), &found));
        return static_cast<T*>(found);
    }

private:
    int64_t size_;
};

// The extents of an array, from a braced list of any integers or from a range.
class shape {
public:
    template <std::integral... Extent> requires(sizeof...(Extent) <= TERCET_MAX_AXES)
    shape(Extent... extents) : extents_{static_cast<int64_t>(extents)...}, ndim_(sizeof...(Extent)) {}
    template <std::ranges::input_range Range> shape(const Range& extents) {
        for (auto extent : extents) extents_.at(ndim_++) = static_cast<int64_t>(extent);
    }
    const int64_t* data() const noexcept { return extents_.data(); }
    int32_t size() const noexcept { return ndim_; }

private:
    std::array<int64_t, TERCET_MAX_AXES> extents_{};
    int32_t ndim_ = 0;
};

// A view of a std::span, a std::vector, any other contiguous range or a buffer. It owns nothing.
// Without a shape it has one axis. Use the names `input` and `output`.
template <bool Writes> class view {
    template <class Range> using element = std::remove_reference_t<std::ranges::range_reference_t<Range>>;

    // An output is neither constant nor a temporary container.
    template <class Range> static constexpr bool suits =
        !Writes || (!std::is_const_v<element<Range>> && std::ranges::borrowed_range<Range>);

public:
    template <std::ranges::contiguous_range Range> requires suits<Range>
    view(Range&& values, const shape& extents, int32_t order = TERCET_ROW_MAJOR)
        : raw_(tercet_host_array(std::ranges::data(values), detail::dtype<std::remove_const_t<element<Range>>>(),
                                 extents.size(), extents.data(), order)) {
        check_size(std::ranges::size(values));
    }
    template <std::ranges::contiguous_range Range> requires suits<Range>
    view(Range&& values) : view(std::forward<Range>(values), shape(std::ranges::size(values))) {}

    template <class T> view(const buffer<T>& values, const shape& extents, int32_t order = TERCET_ROW_MAJOR)
        : raw_(tercet_resident_array(values.get(), extents.size(), extents.data(), order)) {
        check_size(values.size());
    }
    template <class T> view(const buffer<T>& values) : view(values, shape(values.size())) {}

    // Any strides.
    view(const tercet_array& raw) : raw_(raw) {}
    template <bool Other> requires(Other && !Writes) view(const view<Other>& other) : raw_(*other.get()) {}

    const tercet_array* get() const noexcept { return &raw_; }

private:
    void check_size(std::size_t size) const {
        long double wanted = 1;
        for (int32_t axis = 0; axis < raw_.ndim; axis++) wanted *= raw_.shape[axis];
        if (wanted != size)
            throw error(TERCET_INVALID_ARGUMENT, "tercet: the shape does not fit the " + std::to_string(size) + " elements.");
    }

    tercet_array raw_;
};

using input = view<false>;
using output = view<true>;

inline void copy(const device& on, input source, output target) { check(tercet_copy(on.get(), source.get(), target.get())); }

// Dense algebra

struct gemm_options {
    std::complex<double> alpha = 1, beta = 0;
    int32_t form_a = TERCET_PLAIN, form_b = TERCET_PLAIN;
};

inline void gemm(const device& on, input a, input b, output c, const gemm_options& how = {}) {
    check(tercet_gemm_complex(on.get(), how.form_a, how.form_b, {how.alpha.real(), how.alpha.imag()}, a.get(), b.get(),
                              {how.beta.real(), how.beta.imag()}, c.get()));
}
inline void solve(const device& on, input a, input b, output x) { check(tercet_solve(on.get(), a.get(), b.get(), x.get())); }
inline void lstsq(const device& on, input a, input b, output x) { check(tercet_lstsq(on.get(), a.get(), b.get(), x.get())); }
inline void inv(const device& on, input a, output inverse) { check(tercet_inv(on.get(), a.get(), inverse.get())); }
inline void cholesky(const device& on, input a, output l, int32_t triangle = TERCET_BOTH_TRIANGLES) {
    check(tercet_cholesky(on.get(), triangle, a.get(), l.get()));
}
inline void qr(const device& on, input a, output q, output r) { check(tercet_qr(on.get(), a.get(), q.get(), r.get())); }
inline void eigh(const device& on, input a, output values, output vectors, const tercet_eigh_options& options = {}) {
    check(tercet_eigh(on.get(), a.get(), nullptr, &options, values.get(), vectors.get()));
}
inline void eigh_generalized(const device& on, input a, input b, output values, output vectors,
                             const tercet_eigh_options& options = {}) {
    check(tercet_eigh(on.get(), a.get(), b.get(), &options, values.get(), vectors.get()));
}
inline void eigvalsh(const device& on, input a, output values, const tercet_eigh_options& options = {}) {
    check(tercet_eigh(on.get(), a.get(), nullptr, &options, values.get(), nullptr));
}
inline void eig(const device& on, input a, output values, output vectors) {
    check(tercet_eig(on.get(), a.get(), values.get(), vectors.get()));
}
inline void eigvals(const device& on, input a, output values) { check(tercet_eig(on.get(), a.get(), values.get(), nullptr)); }
inline void svd(const device& on, input a, output u, output s, output vh) {
    check(tercet_svd(on.get(), a.get(), u.get(), s.get(), vh.get()));
}
inline void svdvals(const device& on, input a, output s) { check(tercet_svd(on.get(), a.get(), nullptr, s.get(), nullptr)); }
inline void det(const device& on, input a, output determinant) { check(tercet_det(on.get(), a.get(), determinant.get())); }
inline void slogdet(const device& on, input a, output sign, output logarithm) {
    check(tercet_slogdet(on.get(), a.get(), sign.get(), logarithm.get()));
}
inline void expm(const device& on, input a, output exponential) { check(tercet_expm(on.get(), a.get(), exponential.get())); }

// Fourier transforms

class fft_plan : public detail::owner<tercet_fft_plan, tercet_fft_plan_free> {
public:
    // Without `axes` it transforms the last ones.
    fft_plan(int32_t kind, const shape& lengths, int32_t scaling = TERCET_SCALE_BACKWARD,
             const std::vector<int32_t>& axes = {}) {
        if (!axes.empty() && std::cmp_not_equal(axes.size(), lengths.size()))
            throw error(TERCET_INVALID_ARGUMENT, "tercet::fft_plan: there must be one axis for each length.");
        create(tercet_fft_plan_create, kind, lengths.size(), lengths.data(), axes.empty() ? nullptr : axes.data(), scaling);
    }
    void forward(const device& on, input signal, output spectrum) const {
        check(tercet_fft_forward(on.get(), get(), signal.get(), spectrum.get()));
    }
    void backward(const device& on, input spectrum, output signal) const {
        check(tercet_fft_backward(on.get(), get(), spectrum.get(), signal.get()));
    }
};

// Operators

class linear_operator : public detail::owner<tercet_operator, tercet_operator_free> {
public:
    void apply(const device& on, input x, output y, int32_t form = TERCET_PLAIN) const {
        check(tercet_apply(on.get(), form, get(), x.get(), y.get()));
    }

protected:
    linear_operator() = default;
    friend class hamiltonian;

    // What a callback's context points to.
    std::shared_ptr<void> context_;
};

class sparse_matrix : public linear_operator {
public:
    static sparse_matrix csr(const device& on, int64_t rows, int64_t columns, input offsets, input indices, input values,
                             int32_t base = 0) {
        return sparse_matrix(tercet_sparse_csr, on.get(), rows, columns, base, offsets.get(), indices.get(), values.get());
    }
    static sparse_matrix coo(const device& on, int64_t rows, int64_t columns, input row_indices, input column_indices,
                             input values, int32_t base = 0) {
        return sparse_matrix(tercet_sparse_coo, on.get(), rows, columns, base, row_indices.get(), column_indices.get(),
                             values.get());
    }
    static sparse_matrix ldu(const device& on, input owners, input neighbours, input lower, input diagonal, input upper,
                             int32_t base = 0) {
        return sparse_matrix(tercet_sparse_ldu, on.get(), base, owners.get(), neighbours.get(), lower.get(), diagonal.get(),
                             upper.get());
    }
    void set_values(const device& on, input values) { check(tercet_sparse_set_values(on.get(), get(), values.get())); }
    void set_ldu(const device& on, input lower, input diagonal, input upper) {
        check(tercet_sparse_set_ldu(on.get(), get(), lower.get(), diagonal.get(), upper.get()));
    }

private:
    template <class Make, class... Arguments> sparse_matrix(Make make, const tercet_device* on, Arguments... arguments) {
        create(make, on, arguments...);
    }
};

class preconditioner : public linear_operator {
public:
    preconditioner(const device& on, int32_t kind, const sparse_matrix& a, std::optional<input> near_null = {}) {
        create(tercet_preconditioner_create, on.get(), kind, a.get(), near_null ? near_null->get() : nullptr);
    }
    void update(const device& on, const sparse_matrix& a) { check(tercet_preconditioner_update(on.get(), get(), a.get())); }
};

// An operator from functions that set y from x, for one vector in the host's memory. What they throw is thrown again.
template <class T> class callback : public linear_operator {
public:
    using function = std::function<void(std::span<const T> x, std::span<T> y)>;

    callback(const device& on, int64_t rows, int64_t columns, function multiply, function multiply_adjoint = {}) {
        auto own = std::make_shared<state>(state{{std::move(multiply), std::move(multiply_adjoint)}, {rows, columns}});
        const tercet_callback given{own->functions[0] ? run<0> : nullptr, own->functions[1] ? run<1> : nullptr,
                                    own.get(), rows, columns, detail::dtype<T>(), 0};
        create(tercet_callback_create, on.get(), &given);
        context_ = std::move(own);
    }

private:
    struct state {
        function functions[2];
        int64_t sizes[2];
    };

    template <int Adjoint> static int32_t run(void* context, int64_t count, const void* x, void* y) noexcept {
        const state& own = *static_cast<state*>(context);
        const std::size_t from = own.sizes[1 - Adjoint], to = own.sizes[Adjoint];
        try {
            for (int64_t at = 0; at < count; at++)
                own.functions[Adjoint]({static_cast<const T*>(x) + at * from, from}, {static_cast<T*>(y) + at * to, to});
            return 0;
        } catch (...) {
            detail::thrown = std::current_exception();
            return 1;
        }
    }
};

// A solve that does not converge throws, and leaves its last iterate in x.
inline tercet_convergence krylov(const device& on, int32_t method, const linear_operator& a, input b, output x,
                                 const tercet_solver_options& options = {}) {
    tercet_convergence end{};
    check(tercet_krylov(on.get(), method, a.get(), b.get(), &options, x.get(), &end));
    return end;
}

inline tercet_convergence eigsh(const device& on, const linear_operator& a, output values, std::optional<output> vectors,
                                const tercet_eigsh_options& options = {}) {
    tercet_convergence end{};
    check(tercet_eigsh(on.get(), a.get(), &options, values.get(), vectors ? vectors->get() : nullptr, &end));
    return end;
}

// Plane waves

// Three vectors, one after another.
using lattice = std::array<double, 9>;

struct waves {
    // Three indices for each wave.
    std::vector<int32_t> miller;
    std::vector<double> kinetic;
};

inline waves plane_waves(const lattice& cell, const std::array<double, 3>& k, double cutoff) {
    int64_t count = 0;
    check(tercet_plane_waves(cell.data(), k.data(), cutoff, 0, nullptr, nullptr, &count));
    waves found{std::vector<int32_t>(3 * count), std::vector<double>(count)};
    check(tercet_plane_waves(cell.data(), k.data(), cutoff, count, found.miller.data(), found.kinetic.data(), &count));
    return found;
}

inline std::array<int64_t, 3> grid_shape(const lattice& cell, double cutoff) {
    std::array<int64_t, 3> found{};
    check(tercet_grid_shape(cell.data(), cutoff, found.data()));
    return found;
}

class basis : public detail::owner<tercet_basis, tercet_basis_free> {
public:
    basis(std::span<const int32_t> miller, const std::array<int64_t, 3>& grid) {
        if (miller.size() % 3) throw error(TERCET_INVALID_ARGUMENT, "tercet::basis: each wave needs three indices.");
        create(tercet_basis_create, static_cast<int64_t>(miller.size() / 3), miller.data(), grid.data());
    }
    void to_grid(const device& on, input coefficients, output grid) const {
        check(tercet_to_grid(on.get(), get(), coefficients.get(), grid.get()));
    }
    void from_grid(const device& on, input grid, output coefficients) const {
        check(tercet_from_grid(on.get(), get(), grid.get(), coefficients.get()));
    }
    void density(const device& on, input coefficients, input weights, output sum) const {
        check(tercet_density(on.get(), get(), coefficients.get(), weights.get(), sum.get()));
    }
};

class hamiltonian : public linear_operator {
public:
    hamiltonian(const device& on, const basis& waves, input kinetic, input potential) {
        create(tercet_hamiltonian_create, on.get(), waves.get(), kinetic.get(), potential.get());
    }
    void set_potential(const device& on, input potential) {
        check(tercet_hamiltonian_set_potential(on.get(), get(), potential.get()));
    }
    void set_projectors(const device& on, input projectors, input couplings) {
        check(tercet_hamiltonian_set_projectors(on.get(), get(), projectors.get(), couplings.get()));
    }
    linear_operator preconditioner(const device& on, double energy) const {
        linear_operator made;
        made.create(tercet_hamiltonian_preconditioner, on.get(), get(), energy);
        return made;
    }
};

}  // namespace tercet

#endif
