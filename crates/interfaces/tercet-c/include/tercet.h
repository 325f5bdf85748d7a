// Tercet's C interface. The manual's page "C, C++ and Fortran" describes it.
// cbindgen writes this file from the crate tercet-c. Do not edit it.

#ifndef TERCET_H
#define TERCET_H

#include <stdint.h>

// `float`
#define TERCET_FLOAT32 1

// `double`
#define TERCET_FLOAT64 2

// Two `float`s, the real part first.
#define TERCET_COMPLEX64 3

// Two `double`s, the real part first.
#define TERCET_COMPLEX128 4

// `int32_t`, for the indices of a sparse matrix.
#define TERCET_INT32 5

// `int64_t`, for the indices of a sparse matrix.
#define TERCET_INT64 6

// The last axis is contiguous, as in C.
#define TERCET_ROW_MAJOR 0

// The first axis is contiguous, as in Fortran.
#define TERCET_COLUMN_MAJOR 1

// Matrices follow one another, and each is stored by columns, as for LAPACK.
#define TERCET_COLUMN_MAJOR_BATCH 2

// The most axes that an array can have.
#define TERCET_MAX_AXES 8

// A matrix as it is.
#define TERCET_PLAIN 0

// Its transpose.
#define TERCET_TRANSPOSE 1

// The conjugate of its transpose.
#define TERCET_ADJOINT 2

// The conjugate of each element.
#define TERCET_CONJUGATE 3

// The whole of a Hermitian matrix is read, and its halves must agree unless one is all zero.
#define TERCET_BOTH_TRIANGLES 0

// Only elements (i, j) with i >= j are read.
#define TERCET_LOWER 1

// Only elements (i, j) with i <= j are read.
#define TERCET_UPPER 2

// From complex numbers to complex numbers.
#define TERCET_FFT_COMPLEX 0

// From real numbers to their spectrum, of which the last transformed axis keeps n/2 + 1 terms.
#define TERCET_FFT_REAL 1

// The backward transform is divided by the number of points, so that it undoes the forward one.
#define TERCET_SCALE_BACKWARD 0

// Both are divided by the square root of that.
#define TERCET_SCALE_ORTHO 1

// The forward transform is divided by it.
#define TERCET_SCALE_FORWARD 2

// Neither is scaled, as in FFTW.
#define TERCET_SCALE_NONE 3

// The inverse of the diagonal.
#define TERCET_JACOBI 1

// Algebraic multigrid, for a definite or semidefinite matrix such as a Laplacian's.
#define TERCET_MULTIGRID 2

// Incomplete LU without fill. A GPU refuses it.
#define TERCET_ILU0 3

// Incomplete Cholesky without fill. A GPU refuses it.
#define TERCET_IC0 4

// A complete factorisation on the host. `tercet_apply` with it solves the system directly.
#define TERCET_FACTORIZATION 5

// Conjugate gradients, for a definite Hermitian operator and preconditioner.
#define TERCET_CG 1

// MINRES, for a Hermitian operator.
#define TERCET_MINRES 2

// BiCGStab, for any square operator.
#define TERCET_BICGSTAB 3

// Restarted GMRES, for any square operator.
#define TERCET_GMRES 4

// LSQR, for least squares with any operator that has an adjoint.
#define TERCET_LSQR 5

// The lowest eigenvalues.
#define TERCET_SMALLEST 0

// The highest.
#define TERCET_LARGEST 1

// Those furthest from 0.
#define TERCET_LARGEST_MAGNITUDE 2

// Those nearest to `sigma`.
#define TERCET_NEAREST 3

// Plane waves, and the grid on which they are sampled.
typedef struct tercet_basis tercet_basis;

// Elements of one type in a device's memory. `tercet_resident_array` describes an array in it.
typedef struct tercet_buffer tercet_buffer;

// Where calls run. Any number of threads may use one at once.
typedef struct tercet_device tercet_device;

// Transforms of given lengths, for any batch, precision and device. It keeps its tables.
typedef struct tercet_fft_plan tercet_fft_plan;

// A sparse matrix, a preconditioner, a callback or a plane-wave Hamiltonian. Any number of threads may use one
// at once. If one of them gives it new values, a call that has begun keeps the old ones.
typedef struct tercet_operator tercet_operator;

// Describes an array, and owns nothing. Element (i, j, ...) is number `offset + i*strides[0] + j*strides[1] + ...`
// of `data` or of `buffer`. Exactly one of those two is set, unless the array is empty.
typedef struct {
  // Memory of the host. A call on a GPU sends it there, and brings results back.
  void *data;
  // Memory of a device.
  const tercet_buffer *buffer;
  // It counts elements, as the strides do.
  int64_t offset;
  // One of the constants from `TERCET_FLOAT32` to `TERCET_INT64`.
  int32_t dtype;
  // The number of axes.
  int32_t ndim;
  // The extent of each axis.
  int64_t shape[TERCET_MAX_AXES];
  // They may be negative. If all are 0, the array is contiguous and row-major.
  int64_t strides[TERCET_MAX_AXES];
} tercet_array;

// What a call returns: `TERCET_OK`, or the kind of its failure. `tercet_last_error` has the text.
typedef int32_t tercet_status;

// Multiplies `count` vectors, which follow one another in `x`, and writes the products likewise to `y`.
// It returns 0, or any other number to end the call with `TERCET_CALLBACK_FAILED`. It must not throw.
typedef int32_t (*tercet_multiply)(void *context, int64_t count, const void *x, void *y);

// A linear operator as a function, which runs on the thread that called Tercet.
typedef struct {
  // The product with the operator.
  tercet_multiply multiply;
  // The product with its adjoint. Only LSQR and `TERCET_ADJOINT` need it, so it may be NULL.
  tercet_multiply multiply_adjoint;
  // The first argument of both. It must outlast the operator.
  void *context;
  // The length of a product.
  int64_t rows;
  // The length of a vector.
  int64_t columns;
  // The type of the vectors, such as `TERCET_FLOAT64`.
  int32_t dtype;
  // If it is not 0, a CUDA or HIP device passes device pointers, and the function queues its work on the
  // device's stream. Otherwise a GPU's vectors travel to the host and back.
  int32_t takes_device_pointers;
} tercet_callback;

// A complex factor.
typedef struct {
  // The real part.
  double re;
  // The imaginary part.
  double im;
} tercet_complex;

// The settings of `tercet_eigh`. A field that is 0 takes its default.
typedef struct {
  // `TERCET_BOTH_TRIANGLES`, `TERCET_LOWER` or `TERCET_UPPER`.
  int32_t triangle;
  // How many of the lowest eigenvalues are left out.
  int64_t skip;
  // How many eigenvalues are wanted. By default all the others are.
  int64_t count;
} tercet_eigh_options;

// The settings of a device. A field that is 0 takes its default.
typedef struct {
  // The CPU threads for one call, counting the caller's. The default follows `TERCET_THREADS`, OpenMP and MPI.
  int32_t threads;
  // If it is not 0, a member of a dense batch that fails gets NaN, and the call succeeds.
  int32_t nan_for_failures;
  // A CUDA or HIP stream. Each call then follows the work on it, and later work on it follows the call.
  void *stream;
} tercet_device_options;

// The settings of `tercet_krylov`. A field that is 0 takes its default.
typedef struct {
  // An approximate inverse of the operator.
  const tercet_operator *preconditioner;
  // A solve ends when |b - a x| <= max(rtol |b|, atol). If both are 0, `rtol` is 1e-5.
  double rtol;
  // See `rtol`.
  double atol;
  // The damping of LSQR.
  double damp;
  // The most iterations.
  int64_t max_iterations;
  // The iterations between restarts of GMRES. The default is 20.
  int32_t restart;
  // If it is not 0, `x` holds the first guess. Otherwise `x` is not read.
  int32_t use_guess;
} tercet_solver_options;

// How a solve ended. For several right-hand sides, it has the worst of each.
typedef struct {
  // The iterations taken.
  int64_t iterations;
  // |b - a x|, recomputed from the `x` that is returned.
  double residual;
} tercet_convergence;

// The settings of `tercet_eigsh`. A field that is 0 takes its default.
typedef struct {
  // A definite approximation to the inverse of a - w b, for an end of the spectrum.
  const tercet_operator *preconditioner;
  // The positive definite b of a v = w b v.
  const tercet_operator *overlap;
  // The number that `TERCET_NEAREST` refers to.
  double sigma;
  // A residual may be this times the largest wanted |w|. The default is 1e-10, or 1e-5 in single precision.
  double rtol;
  // The most iterations.
  int64_t max_iterations;
  // The seed of the random first vectors.
  int64_t seed;
  // `TERCET_SMALLEST`, `TERCET_LARGEST`, `TERCET_LARGEST_MAGNITUDE` or `TERCET_NEAREST`.
  int32_t which;
  // If it is not 0, `vectors` holds the first guesses. Otherwise it is not read.
  int32_t use_guess;
} tercet_eigsh_options;

// The call succeeded.
#define TERCET_OK 0

// A pointer is null, or a shape or a value is wrong. Nothing was written.
#define TERCET_INVALID_ARGUMENT 1

// An array or an operator has the wrong type of element. Nothing was written.
#define TERCET_WRONG_TYPE 2

// This machine does not have the backend.
#define TERCET_UNAVAILABLE 3

// The backend will not run this problem.
#define TERCET_REFUSED 4

// The host or the device has too little memory, or a thread could not start.
#define TERCET_OUT_OF_RESOURCES 5

// The device or its driver failed.
#define TERCET_DEVICE_FAILED 6

// A callback returned a number other than 0.
#define TERCET_CALLBACK_FAILED 7

// Tercet has a fault of its own. Please report the text.
#define TERCET_INTERNAL_ERROR 8

// An input holds a NaN or an infinity.
#define TERCET_NOT_FINITE 16

// The answer is too large for its type.
#define TERCET_OVERFLOW 17

// An iteration reached its limit.
#define TERCET_NOT_CONVERGED 18

// A matrix is singular.
#define TERCET_SINGULAR 19

// A matrix is not positive definite.
#define TERCET_NOT_POSITIVE_DEFINITE 20

// A matrix is not Hermitian.
#define TERCET_NOT_HERMITIAN 21

// The method cannot go on with this matrix, as when conjugate gradients meet an indefinite one.
#define TERCET_BREAKDOWN 22

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Describes contiguous memory of the host. `order` is `TERCET_ROW_MAJOR`, `TERCET_COLUMN_MAJOR` or
// `TERCET_COLUMN_MAJOR_BATCH`. A wrong argument is reported by the call that is given the result.
//
// # Safety
// `shape` must hold `ndim` numbers. The memory must be there whenever the result is used.
tercet_array tercet_host_array(const void *data,
                               int32_t dtype,
                               int32_t ndim,
                               const int64_t *shape,
                               int32_t order);

// Describes the first elements of a buffer in the same way.
//
// # Safety
// `shape` must hold `ndim` numbers. The buffer must be there whenever the result is used.
tercet_array tercet_resident_array(const tercet_buffer *buffer,
                                   int32_t ndim,
                                   const int64_t *shape,
                                   int32_t order);

// Makes a buffer of `len` zeros, of a real or complex type.
tercet_status tercet_buffer_create(const tercet_device *device,
                                   int32_t dtype,
                                   int64_t len,
                                   tercet_buffer **buffer);

// Makes a buffer of the caller's own memory: a device pointer on "cuda" or "hip", and a host pointer on
// "cpu" or "serial". On a card, freeing the buffer waits for the card, so keep it between calls.
//
// # Safety
// `pointer` must hold `len` elements on this device until the buffer is freed.
tercet_status tercet_buffer_borrow(const tercet_device *device,
                                   int32_t dtype,
                                   int64_t len,
                                   void *pointer,
                                   tercet_buffer **buffer);

// Gives the address of a buffer's first element, for the caller's own kernels. Vulkan, Metal and DX12 refuse.
tercet_status tercet_buffer_address(const tercet_device *device, const tercet_buffer *buffer, void **pointer);

// Frees a buffer, but not memory that it has borrowed.
void tercet_buffer_free(tercet_buffer *buffer);

// Copies between two arrays of one type and shape. Each may be on the host or on the device.
tercet_status tercet_copy(const tercet_device *device,
                          const tercet_array *source,
                          const tercet_array *target);

// Makes an operator of a callback, which is copied.
tercet_status tercet_callback_create(const tercet_device *device,
                                     const tercet_callback *callback,
                                     tercet_operator **a);

// Sets c = alpha a b + beta c. Each form is `TERCET_PLAIN`, `TERCET_TRANSPOSE`, `TERCET_ADJOINT` or
// `TERCET_CONJUGATE`. Where `beta` is 0, `c` is not read.
tercet_status tercet_gemm(const tercet_device *device,
                          int32_t form_a,
                          int32_t form_b,
                          double alpha,
                          const tercet_array *a,
                          const tercet_array *b,
                          double beta,
                          const tercet_array *c);

// The same with complex factors.
tercet_status tercet_gemm_complex(const tercet_device *device,
                                  int32_t form_a,
                                  int32_t form_b,
                                  tercet_complex alpha,
                                  const tercet_array *a,
                                  const tercet_array *b,
                                  tercet_complex beta,
                                  const tercet_array *c);

// Solves a x = b, by LU with partial pivoting. `b` is one vector (n), or matrices (..., n, k).
tercet_status tercet_solve(const tercet_device *device,
                           const tercet_array *a,
                           const tercet_array *b,
                           const tercet_array *x);

// Finds the shortest x that minimises |a x - b|. `b` is one vector (m), or matrices (..., m, k).
tercet_status tercet_lstsq(const tercet_device *device,
                           const tercet_array *a,
                           const tercet_array *b,
                           const tercet_array *x);

// Inverts each matrix.
tercet_status tercet_inv(const tercet_device *device, const tercet_array *a, const tercet_array *inverse);

// Finds the lower triangular l of a = l l^H. `triangle` says what is read of `a`.
tercet_status tercet_cholesky(const tercet_device *device,
                              int32_t triangle,
                              const tercet_array *a,
                              const tercet_array *l);

// Factorises a = q r. For (m, n) matrices `q` has min(m, n) columns or m, and may be NULL.
tercet_status tercet_qr(const tercet_device *device,
                        const tercet_array *a,
                        const tercet_array *q,
                        const tercet_array *r);

// Finds the ascending eigenvalues (..., k) of Hermitian matrices, and their eigenvectors as the columns of
// (..., n, k). With a positive definite `b` it solves a v = w b v. `b`, `options` and `vectors` may be NULL.
tercet_status tercet_eigh(const tercet_device *device,
                          const tercet_array *a,
                          const tercet_array *b,
                          const tercet_eigh_options *options,
                          const tercet_array *values,
                          const tercet_array *vectors);

// Finds the eigenvalues (..., n) of any square matrices, and their eigenvectors as columns. Both are complex,
// and `vectors` may be NULL.
tercet_status tercet_eig(const tercet_device *device,
                         const tercet_array *a,
                         const tercet_array *values,
                         const tercet_array *vectors);

// Factorises a = u diag(s) vh, with `s` descending. `u` and `vh` are both square, both reduced to min(m, n)
// vectors, or both NULL.
tercet_status tercet_svd(const tercet_device *device,
                         const tercet_array *a,
                         const tercet_array *u,
                         const tercet_array *s,
                         const tercet_array *vh);

// Finds the determinant of each matrix. For a single one, `determinant` has no axes.
tercet_status tercet_det(const tercet_device *device, const tercet_array *a, const tercet_array *determinant);

// Finds each determinant as sign exp(logarithm), which cannot overflow. `logarithm` is real.
tercet_status tercet_slogdet(const tercet_device *device,
                             const tercet_array *a,
                             const tercet_array *sign,
                             const tercet_array *logarithm);

// Finds the exponential of each matrix.
tercet_status tercet_expm(const tercet_device *device,
                          const tercet_array *a,
                          const tercet_array *exponential);

// Opens "serial", "cpu", "gpu", "cuda", "hip", "vulkan", "metal" or "dx12". A GPU's name may end in an
// index, as in "cuda:1". NULL opens the one that `TERCET_BACKEND` names, or else "cpu". `options` may be NULL.
//
// # Safety
// `name` must end in a zero byte.
tercet_status tercet_device_open(const char *name,
                                 const tercet_device_options *options,
                                 tercet_device **device);

// Frees a device. What was made on it stays valid. Like every function that frees, it ignores NULL.
void tercet_device_free(tercet_device *device);

// The name that opens this very device, such as "cuda:0". It lasts as long as the device, and is empty for NULL.
const char *tercet_device_name(const tercet_device *device);

// The device's budget of CPU threads, or 0 for NULL.
int32_t tercet_device_threads(const tercet_device *device);

// Waits until a GPU has finished all the work that Tercet has given it.
tercet_status tercet_synchronize(const tercet_device *device);

// Plans transforms over `rank` axes. `kind` is `TERCET_FFT_COMPLEX` or `TERCET_FFT_REAL`, and `scaling` one of
// `TERCET_SCALE_BACKWARD` and its like. The lengths are those of the signal. `axes` are counted from 0, or if
// negative from the end, and NULL means the last ones. All other axes of the arrays are a batch.
//
// # Safety
// `lengths`, and `axes` unless it is NULL, must hold `rank` numbers.
tercet_status tercet_fft_plan_create(int32_t kind,
                                     int32_t rank,
                                     const int64_t *lengths,
                                     const int32_t *axes,
                                     int32_t scaling,
                                     tercet_fft_plan **plan);

// Frees a plan.
void tercet_fft_plan_free(tercet_fft_plan *plan);

// Transforms with exp(-2 pi i j k / n). If the two arrays are the same, a complex transform runs in place.
tercet_status tercet_fft_forward(const tercet_device *device,
                                 const tercet_fft_plan *plan,
                                 const tercet_array *signal,
                                 const tercet_array *spectrum);

// Transforms with exp(+2 pi i j k / n). It leaves `spectrum` as it is, unless that is `signal` too.
tercet_status tercet_fft_backward(const tercet_device *device,
                                  const tercet_fft_plan *plan,
                                  const tercet_array *spectrum,
                                  const tercet_array *signal);

// Makes an inverse of a sparse matrix, of a `kind` from `TERCET_JACOBI` to `TERCET_FACTORIZATION`. `near_null` is
// NULL, or for multigrid the vectors (n) or (n, k) that the matrix nearly annihilates. By default that is a constant.
tercet_status tercet_preconditioner_create(const tercet_device *device,
                                           int32_t kind,
                                           const tercet_operator *matrix,
                                           const tercet_array *near_null,
                                           tercet_operator **preconditioner);

// Takes in a matrix's present values, which is quicker than starting anew. If it fails, nothing changes.
tercet_status tercet_preconditioner_update(const tercet_device *device,
                                           const tercet_operator *preconditioner,
                                           const tercet_operator *matrix);

// Solves a x = b by a `method` from `TERCET_CG` to `TERCET_LSQR`, for one vector (n) or for the columns of (n, k).
// `options` and `convergence` may be NULL. After `TERCET_NOT_CONVERGED` or `TERCET_BREAKDOWN`, `x` holds the last
// iterate, and `convergence` is filled.
tercet_status tercet_krylov(const tercet_device *device,
                            int32_t method,
                            const tercet_operator *a,
                            const tercet_array *b,
                            const tercet_solver_options *options,
                            const tercet_array *x,
                            tercet_convergence *convergence);

// Finds k eigenpairs of a Hermitian operator: the ascending real `values` (k), and the columns of `vectors` (n, k).
// `options`, `vectors` and `convergence` may be NULL. The residual in the last is the largest |a v - w b v|.
tercet_status tercet_eigsh(const tercet_device *device,
                           const tercet_operator *a,
                           const tercet_eigsh_options *options,
                           const tercet_array *values,
                           const tercet_array *vectors,
                           tercet_convergence *convergence);

// Frees an operator. A preconditioner that was made from it stays valid.
void tercet_operator_free(tercet_operator *a);

// Sets y = a x, for one vector (n) or for the columns of (n, k). `form` is `TERCET_PLAIN` or `TERCET_ADJOINT`.
tercet_status tercet_apply(const tercet_device *device,
                           int32_t form,
                           const tercet_operator *a,
                           const tercet_array *x,
                           const tercet_array *y);

// Lists the plane waves with |k + G|^2 / 2 <= cutoff, by ascending energy: three Miller indices and that energy
// for each. `lattice` holds three vectors, one after another, and `k` is fractional. It sets `count` to their
// number. With a `capacity` of 0 it does only that, and any other that is too small is an error.
//
// # Safety
// `lattice` must hold nine numbers, and `k` three. `miller` and `kinetic` must have room for `capacity` waves.
tercet_status tercet_plane_waves(const double *lattice,
                                 const double *k,
                                 double cutoff,
                                 int64_t capacity,
                                 int32_t *miller,
                                 double *kinetic,
                                 int64_t *count);

// Finds the smallest quick grid on which no product of two waves below the cutoff is aliased, at any k-point.
//
// # Safety
// `lattice` must hold nine numbers, and `shape` have room for three.
tercet_status tercet_grid_shape(const double *lattice, double cutoff, int64_t *shape);

// Makes a basis of `count` distinct waves, with three Miller indices each, on a grid of this shape.
//
// # Safety
// `miller` must hold that many indices, and `shape` three numbers.
tercet_status tercet_basis_create(int64_t count,
                                  const int32_t *miller,
                                  const int64_t *shape,
                                  tercet_basis **basis);

// Frees a basis. A Hamiltonian that was made with it stays valid.
void tercet_basis_free(tercet_basis *basis);

// Sums c(G) exp(i G r) at each point, from complex `coefficients` (..., waves) to `grid` (..., n0, n1, n2).
tercet_status tercet_to_grid(const tercet_device *device,
                             const tercet_basis *basis,
                             const tercet_array *coefficients,
                             const tercet_array *grid);

// Undoes `tercet_to_grid`.
tercet_status tercet_from_grid(const tercet_device *device,
                               const tercet_basis *basis,
                               const tercet_array *grid,
                               const tercet_array *coefficients);

// Sums `weights[b] |psi_b(r)|^2` over the bands of `coefficients` (bands, waves), into the real `density` (n0, n1, n2).
tercet_status tercet_density(const tercet_device *device,
                             const tercet_basis *basis,
                             const tercet_array *coefficients,
                             const tercet_array *weights,
                             const tercet_array *density);

// Makes the operator T + V(r) on a basis's coefficients, from the real `kinetic` energy of each wave and the
// `potential` on the grid. Both are copied, and give the precision.
tercet_status tercet_hamiltonian_create(const tercet_device *device,
                                        const tercet_basis *basis,
                                        const tercet_array *kinetic,
                                        const tercet_array *potential,
                                        tercet_operator **hamiltonian);

// Replaces the local potential.
tercet_status tercet_hamiltonian_set_potential(const tercet_device *device,
                                               const tercet_operator *hamiltonian,
                                               const tercet_array *potential);

// Sets the non-local term, the sum of |beta_i> D_ij <beta_j|. The `projectors` are the rows of (p, waves), and the
// `couplings` D are (p, p), or their diagonal (p).
tercet_status tercet_hamiltonian_set_projectors(const tercet_device *device,
                                                const tercet_operator *hamiltonian,
                                                const tercet_array *projectors,
                                                const tercet_array *couplings);

// Makes 1 / (1 + T / energy), for `tercet_eigsh`. A good `energy` is the mean kinetic energy of the wanted bands.
tercet_status tercet_hamiltonian_preconditioner(const tercet_device *device,
                                                const tercet_operator *hamiltonian,
                                                double energy,
                                                tercet_operator **preconditioner);

// Makes a matrix whose row i has `values[k]` in column `indices[k]`, for k from `offsets[i]` up to `offsets[i + 1]`.
// `base` is the first index: 0 in C, and usually 1 in Fortran. Repeated entries are added. The arrays are copied.
tercet_status tercet_sparse_csr(const tercet_device *device,
                                int64_t rows,
                                int64_t columns,
                                int32_t base,
                                const tercet_array *offsets,
                                const tercet_array *indices,
                                const tercet_array *values,
                                tercet_operator **matrix);

// Makes a matrix that has `values[k]` in row `row_indices[k]` and column `column_indices[k]`.
tercet_status tercet_sparse_coo(const tercet_device *device,
                                int64_t rows,
                                int64_t columns,
                                int32_t base,
                                const tercet_array *row_indices,
                                const tercet_array *column_indices,
                                const tercet_array *values,
                                tercet_operator **matrix);

// Makes the matrix of a finite-volume code. Internal face f puts `upper[f]` at `(owner[f], neighbour[f])`, and
// `lower[f]` at `(neighbour[f], owner[f])`. For a symmetric matrix, `lower` and `upper` may be the same array.
tercet_status tercet_sparse_ldu(const tercet_device *device,
                                int32_t base,
                                const tercet_array *owner,
                                const tercet_array *neighbour,
                                const tercet_array *lower,
                                const tercet_array *diagonal,
                                const tercet_array *upper,
                                tercet_operator **matrix);

// Gives a CSR or COO matrix new values, in the order in which it was made. Its pattern is kept.
tercet_status tercet_sparse_set_values(const tercet_device *device,
                                       const tercet_operator *matrix,
                                       const tercet_array *values);

// Gives an LDU matrix new values.
tercet_status tercet_sparse_set_ldu(const tercet_device *device,
                                    const tercet_operator *matrix,
                                    const tercet_array *lower,
                                    const tercet_array *diagonal,
                                    const tercet_array *upper);

// The text of the calling thread's last failure, or an empty text. It lasts until that thread's next failure.
const char *tercet_last_error(void);

// The library's version, such as "0.1.0".
const char *tercet_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TERCET_H */
