! Tercet's Fortran module. Compile it with your own compiler, which must know Fortran 2018.
! tercet.h describes each function, and the manual's page "C, C++ and Fortran" the rest.
module tercet
  use, intrinsic :: iso_c_binding
  implicit none
  private :: described, fetch, of_float32, of_float64, of_complex64, &
    of_complex128, of_int32, of_int64

  ! Start of what scripts/header writes from tercet.h.
  integer(c_int32_t), parameter :: TERCET_FLOAT32 = 1
  integer(c_int32_t), parameter :: TERCET_FLOAT64 = 2
  integer(c_int32_t), parameter :: TERCET_COMPLEX64 = 3
  integer(c_int32_t), parameter :: TERCET_COMPLEX128 = 4
  integer(c_int32_t), parameter :: TERCET_INT32 = 5
  integer(c_int32_t), parameter :: TERCET_INT64 = 6
  integer(c_int32_t), parameter :: TERCET_ROW_MAJOR = 0
  integer(c_int32_t), parameter :: TERCET_COLUMN_MAJOR = 1
  integer(c_int32_t), parameter :: TERCET_COLUMN_MAJOR_BATCH = 2
  integer(c_int32_t), parameter :: TERCET_MAX_AXES = 8
  integer(c_int32_t), parameter :: TERCET_PLAIN = 0
  integer(c_int32_t), parameter :: TERCET_TRANSPOSE = 1
  integer(c_int32_t), parameter :: TERCET_ADJOINT = 2
  integer(c_int32_t), parameter :: TERCET_CONJUGATE = 3
  integer(c_int32_t), parameter :: TERCET_BOTH_TRIANGLES = 0
  integer(c_int32_t), parameter :: TERCET_LOWER = 1
  integer(c_int32_t), parameter :: TERCET_UPPER = 2
  integer(c_int32_t), parameter :: TERCET_FFT_COMPLEX = 0
  integer(c_int32_t), parameter :: TERCET_FFT_REAL = 1
  integer(c_int32_t), parameter :: TERCET_SCALE_BACKWARD = 0
  integer(c_int32_t), parameter :: TERCET_SCALE_ORTHO = 1
  integer(c_int32_t), parameter :: TERCET_SCALE_FORWARD = 2
  integer(c_int32_t), parameter :: TERCET_SCALE_NONE = 3
  integer(c_int32_t), parameter :: TERCET_JACOBI = 1
  integer(c_int32_t), parameter :: TERCET_MULTIGRID = 2
  integer(c_int32_t), parameter :: TERCET_ILU0 = 3
  integer(c_int32_t), parameter :: TERCET_IC0 = 4
  integer(c_int32_t), parameter :: TERCET_FACTORIZATION = 5
  integer(c_int32_t), parameter :: TERCET_CG = 1
  integer(c_int32_t), parameter :: TERCET_MINRES = 2
  integer(c_int32_t), parameter :: TERCET_BICGSTAB = 3
  integer(c_int32_t), parameter :: TERCET_GMRES = 4
  integer(c_int32_t), parameter :: TERCET_LSQR = 5
  integer(c_int32_t), parameter :: TERCET_SMALLEST = 0
  integer(c_int32_t), parameter :: TERCET_LARGEST = 1
  integer(c_int32_t), parameter :: TERCET_LARGEST_MAGNITUDE = 2
  integer(c_int32_t), parameter :: TERCET_NEAREST = 3
  integer(c_int32_t), parameter :: TERCET_OK = 0
  integer(c_int32_t), parameter :: TERCET_INVALID_ARGUMENT = 1
  integer(c_int32_t), parameter :: TERCET_WRONG_TYPE = 2
  integer(c_int32_t), parameter :: TERCET_UNAVAILABLE = 3
  integer(c_int32_t), parameter :: TERCET_REFUSED = 4
  integer(c_int32_t), parameter :: TERCET_OUT_OF_RESOURCES = 5
  integer(c_int32_t), parameter :: TERCET_DEVICE_FAILED = 6
  integer(c_int32_t), parameter :: TERCET_CALLBACK_FAILED = 7
  integer(c_int32_t), parameter :: TERCET_INTERNAL_ERROR = 8
  integer(c_int32_t), parameter :: TERCET_NOT_FINITE = 16
  integer(c_int32_t), parameter :: TERCET_OVERFLOW = 17
  integer(c_int32_t), parameter :: TERCET_NOT_CONVERGED = 18
  integer(c_int32_t), parameter :: TERCET_SINGULAR = 19
  integer(c_int32_t), parameter :: TERCET_NOT_POSITIVE_DEFINITE = 20
  integer(c_int32_t), parameter :: TERCET_NOT_HERMITIAN = 21
  integer(c_int32_t), parameter :: TERCET_BREAKDOWN = 22

  type, bind(C) :: tercet_basis
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(C) :: tercet_buffer
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(C) :: tercet_device
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(C) :: tercet_fft_plan
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(C) :: tercet_operator
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(C) :: tercet_array
    type(c_ptr) :: data = c_null_ptr
    type(tercet_buffer) :: buffer = tercet_buffer()
    integer(c_int64_t) :: offset = 0
    integer(c_int32_t) :: dtype = 0
    integer(c_int32_t) :: ndim = 0
    integer(c_int64_t) :: shape(TERCET_MAX_AXES) = 0
    integer(c_int64_t) :: strides(TERCET_MAX_AXES) = 0
  end type

  type, bind(C) :: tercet_callback
    type(c_funptr) :: multiply = c_null_funptr
    type(c_funptr) :: multiply_adjoint = c_null_funptr
    type(c_ptr) :: context = c_null_ptr
    integer(c_int64_t) :: rows = 0
    integer(c_int64_t) :: columns = 0
    integer(c_int32_t) :: dtype = 0
    integer(c_int32_t) :: takes_device_pointers = 0
  end type

  type, bind(C) :: tercet_complex
    real(c_double) :: re = 0
    real(c_double) :: im = 0
  end type

  type, bind(C) :: tercet_eigh_options
    integer(c_int32_t) :: triangle = 0
    integer(c_int64_t) :: skip = 0
    integer(c_int64_t) :: count = 0
  end type

  type, bind(C) :: tercet_device_options
    integer(c_int32_t) :: threads = 0
    integer(c_int32_t) :: nan_for_failures = 0
    type(c_ptr) :: stream = c_null_ptr
  end type

  type, bind(C) :: tercet_solver_options
    type(tercet_operator) :: preconditioner = tercet_operator()
    real(c_double) :: rtol = 0
    real(c_double) :: atol = 0
    real(c_double) :: damp = 0
    integer(c_int64_t) :: max_iterations = 0
    integer(c_int32_t) :: restart = 0
    integer(c_int32_t) :: use_guess = 0
  end type

  type, bind(C) :: tercet_convergence
    integer(c_int64_t) :: iterations = 0
    real(c_double) :: residual = 0
  end type

  type, bind(C) :: tercet_eigsh_options
    type(tercet_operator) :: preconditioner = tercet_operator()
    type(tercet_operator) :: overlap = tercet_operator()
    real(c_double) :: sigma = 0
    real(c_double) :: rtol = 0
    integer(c_int64_t) :: max_iterations = 0
    integer(c_int64_t) :: seed = 0
    integer(c_int32_t) :: which = 0
    integer(c_int32_t) :: use_guess = 0
  end type

  interface
    function tercet_host_array(data, dtype, ndim, shape, order) &
        bind(C, name="tercet_host_array")
      import
      type(c_ptr), value :: data
      integer(c_int32_t), value :: dtype
      integer(c_int32_t), value :: ndim
      integer(c_int64_t), intent(in) :: shape(*)
      integer(c_int32_t), value :: order
      type(tercet_array) :: tercet_host_array
    end function
    function tercet_resident_array(buffer, ndim, shape, order) &
        bind(C, name="tercet_resident_array")
      import
      type(tercet_buffer), value :: buffer
      integer(c_int32_t), value :: ndim
      integer(c_int64_t), intent(in) :: shape(*)
      integer(c_int32_t), value :: order
      type(tercet_array) :: tercet_resident_array
    end function
    function tercet_buffer_create(device, dtype, len, buffer) &
        bind(C, name="tercet_buffer_create")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), value :: len
      type(tercet_buffer), intent(out) :: buffer
      integer(c_int32_t) :: tercet_buffer_create
    end function
    function tercet_buffer_borrow(device, dtype, len, pointer, buffer) &
        bind(C, name="tercet_buffer_borrow")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: dtype
      integer(c_int64_t), value :: len
      type(c_ptr), value :: pointer
      type(tercet_buffer), intent(out) :: buffer
      integer(c_int32_t) :: tercet_buffer_borrow
    end function
    function tercet_buffer_address(device, buffer, pointer) &
        bind(C, name="tercet_buffer_address")
      import
      type(tercet_device), value :: device
      type(tercet_buffer), value :: buffer
      type(c_ptr), intent(out) :: pointer
      integer(c_int32_t) :: tercet_buffer_address
    end function
    subroutine tercet_buffer_free(buffer) &
        bind(C, name="tercet_buffer_free")
      import
      type(tercet_buffer), value :: buffer
    end subroutine
    function tercet_copy(device, source, target) &
        bind(C, name="tercet_copy")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: source
      type(tercet_array), intent(in) :: target
      integer(c_int32_t) :: tercet_copy
    end function
    function tercet_callback_create(device, callback, a) &
        bind(C, name="tercet_callback_create")
      import
      type(tercet_device), value :: device
      type(tercet_callback), intent(in) :: callback
      type(tercet_operator), intent(out) :: a
      integer(c_int32_t) :: tercet_callback_create
    end function
    function tercet_gemm(device, form_a, form_b, alpha, a, b, beta, c) &
        bind(C, name="tercet_gemm")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: form_a
      integer(c_int32_t), value :: form_b
      real(c_double), value :: alpha
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: b
      real(c_double), value :: beta
      type(tercet_array), intent(in) :: c
      integer(c_int32_t) :: tercet_gemm
    end function
    function tercet_gemm_complex(device, form_a, form_b, alpha, a, b, beta, c) &
        bind(C, name="tercet_gemm_complex")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: form_a
      integer(c_int32_t), value :: form_b
      type(tercet_complex), value :: alpha
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: b
      type(tercet_complex), value :: beta
      type(tercet_array), intent(in) :: c
      integer(c_int32_t) :: tercet_gemm_complex
    end function
    function tercet_solve(device, a, b, x) &
        bind(C, name="tercet_solve")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: b
      type(tercet_array), intent(in) :: x
      integer(c_int32_t) :: tercet_solve
    end function
    function tercet_lstsq(device, a, b, x) &
        bind(C, name="tercet_lstsq")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: b
      type(tercet_array), intent(in) :: x
      integer(c_int32_t) :: tercet_lstsq
    end function
    function tercet_inv(device, a, inverse) &
        bind(C, name="tercet_inv")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: inverse
      integer(c_int32_t) :: tercet_inv
    end function
    function tercet_cholesky(device, triangle, a, l) &
        bind(C, name="tercet_cholesky")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: triangle
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: l
      integer(c_int32_t) :: tercet_cholesky
    end function
    function tercet_qr(device, a, q, r) &
        bind(C, name="tercet_qr")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in), optional :: q
      type(tercet_array), intent(in) :: r
      integer(c_int32_t) :: tercet_qr
    end function
    function tercet_eigh(device, a, b, options, values, vectors) &
        bind(C, name="tercet_eigh")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in), optional :: b
      type(tercet_eigh_options), intent(in), optional :: options
      type(tercet_array), intent(in) :: values
      type(tercet_array), intent(in), optional :: vectors
      integer(c_int32_t) :: tercet_eigh
    end function
    function tercet_eig(device, a, values, vectors) &
        bind(C, name="tercet_eig")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: values
      type(tercet_array), intent(in), optional :: vectors
      integer(c_int32_t) :: tercet_eig
    end function
    function tercet_svd(device, a, u, s, vh) &
        bind(C, name="tercet_svd")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in), optional :: u
      type(tercet_array), intent(in) :: s
      type(tercet_array), intent(in), optional :: vh
      integer(c_int32_t) :: tercet_svd
    end function
    function tercet_det(device, a, determinant) &
        bind(C, name="tercet_det")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: determinant
      integer(c_int32_t) :: tercet_det
    end function
    function tercet_slogdet(device, a, sign, logarithm) &
        bind(C, name="tercet_slogdet")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: sign
      type(tercet_array), intent(in) :: logarithm
      integer(c_int32_t) :: tercet_slogdet
    end function
    function tercet_expm(device, a, exponential) &
        bind(C, name="tercet_expm")
      import
      type(tercet_device), value :: device
      type(tercet_array), intent(in) :: a
      type(tercet_array), intent(in) :: exponential
      integer(c_int32_t) :: tercet_expm
    end function
    function tercet_raw_device_open(name, options, device) &
        bind(C, name="tercet_device_open")
      import
      character(kind=c_char), intent(in), optional :: name(*)
      type(tercet_device_options), intent(in), optional :: options
      type(tercet_device), intent(out) :: device
      integer(c_int32_t) :: tercet_raw_device_open
    end function
    subroutine tercet_device_free(device) &
        bind(C, name="tercet_device_free")
      import
      type(tercet_device), value :: device
    end subroutine
    pure function tercet_raw_device_name(device) &
        bind(C, name="tercet_device_name")
      import
      type(tercet_device), value :: device
      type(c_ptr) :: tercet_raw_device_name
    end function
    function tercet_device_threads(device) &
        bind(C, name="tercet_device_threads")
      import
      type(tercet_device), value :: device
      integer(c_int32_t) :: tercet_device_threads
    end function
    function tercet_synchronize(device) &
        bind(C, name="tercet_synchronize")
      import
      type(tercet_device), value :: device
      integer(c_int32_t) :: tercet_synchronize
    end function
    function tercet_raw_fft_plan_create(kind, rank, lengths, axes, scaling, plan) &
        bind(C, name="tercet_fft_plan_create")
      import
      integer(c_int32_t), value :: kind
      integer(c_int32_t), value :: rank
      integer(c_int64_t), intent(in) :: lengths(*)
      integer(c_int32_t), intent(in) :: axes(*)
      integer(c_int32_t), value :: scaling
      type(tercet_fft_plan), intent(out) :: plan
      integer(c_int32_t) :: tercet_raw_fft_plan_create
    end function
    subroutine tercet_fft_plan_free(plan) &
        bind(C, name="tercet_fft_plan_free")
      import
      type(tercet_fft_plan), value :: plan
    end subroutine
    function tercet_fft_forward(device, plan, signal, spectrum) &
        bind(C, name="tercet_fft_forward")
      import
      type(tercet_device), value :: device
      type(tercet_fft_plan), value :: plan
      type(tercet_array), intent(in) :: signal
      type(tercet_array), intent(in) :: spectrum
      integer(c_int32_t) :: tercet_fft_forward
    end function
    function tercet_fft_backward(device, plan, spectrum, signal) &
        bind(C, name="tercet_fft_backward")
      import
      type(tercet_device), value :: device
      type(tercet_fft_plan), value :: plan
      type(tercet_array), intent(in) :: spectrum
      type(tercet_array), intent(in) :: signal
      integer(c_int32_t) :: tercet_fft_backward
    end function
    function tercet_preconditioner_create(device, kind, matrix, near_null, preconditioner) &
        bind(C, name="tercet_preconditioner_create")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: kind
      type(tercet_operator), value :: matrix
      type(tercet_array), intent(in), optional :: near_null
      type(tercet_operator), intent(out) :: preconditioner
      integer(c_int32_t) :: tercet_preconditioner_create
    end function
    function tercet_preconditioner_update(device, preconditioner, matrix) &
        bind(C, name="tercet_preconditioner_update")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: preconditioner
      type(tercet_operator), value :: matrix
      integer(c_int32_t) :: tercet_preconditioner_update
    end function
    function tercet_krylov(device, method, a, b, options, x, convergence) &
        bind(C, name="tercet_krylov")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: method
      type(tercet_operator), value :: a
      type(tercet_array), intent(in) :: b
      type(tercet_solver_options), intent(in), optional :: options
      type(tercet_array), intent(in) :: x
      type(tercet_convergence), intent(out), optional :: convergence
      integer(c_int32_t) :: tercet_krylov
    end function
    function tercet_eigsh(device, a, options, values, vectors, convergence) &
        bind(C, name="tercet_eigsh")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: a
      type(tercet_eigsh_options), intent(in), optional :: options
      type(tercet_array), intent(in) :: values
      type(tercet_array), intent(in), optional :: vectors
      type(tercet_convergence), intent(out), optional :: convergence
      integer(c_int32_t) :: tercet_eigsh
    end function
    subroutine tercet_operator_free(a) &
        bind(C, name="tercet_operator_free")
      import
      type(tercet_operator), value :: a
    end subroutine
    function tercet_apply(device, form, a, x, y) &
        bind(C, name="tercet_apply")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: form
      type(tercet_operator), value :: a
      type(tercet_array), intent(in) :: x
      type(tercet_array), intent(in) :: y
      integer(c_int32_t) :: tercet_apply
    end function
    function tercet_plane_waves(lattice, k, cutoff, capacity, miller, kinetic, count) &
        bind(C, name="tercet_plane_waves")
      import
      real(c_double), intent(in) :: lattice(*)
      real(c_double), intent(in) :: k(*)
      real(c_double), value :: cutoff
      integer(c_int64_t), value :: capacity
      integer(c_int32_t), intent(out), optional :: miller(*)
      real(c_double), intent(out), optional :: kinetic(*)
      integer(c_int64_t), intent(out) :: count
      integer(c_int32_t) :: tercet_plane_waves
    end function
    function tercet_grid_shape(lattice, cutoff, shape) &
        bind(C, name="tercet_grid_shape")
      import
      real(c_double), intent(in) :: lattice(*)
      real(c_double), value :: cutoff
      integer(c_int64_t), intent(out) :: shape(*)
      integer(c_int32_t) :: tercet_grid_shape
    end function
    function tercet_basis_create(count, miller, shape, basis) &
        bind(C, name="tercet_basis_create")
      import
      integer(c_int64_t), value :: count
      integer(c_int32_t), intent(in) :: miller(*)
      integer(c_int64_t), intent(in) :: shape(*)
      type(tercet_basis), intent(out) :: basis
      integer(c_int32_t) :: tercet_basis_create
    end function
    subroutine tercet_basis_free(basis) &
        bind(C, name="tercet_basis_free")
      import
      type(tercet_basis), value :: basis
    end subroutine
    function tercet_to_grid(device, basis, coefficients, grid) &
        bind(C, name="tercet_to_grid")
      import
      type(tercet_device), value :: device
      type(tercet_basis), value :: basis
      type(tercet_array), intent(in) :: coefficients
      type(tercet_array), intent(in) :: grid
      integer(c_int32_t) :: tercet_to_grid
    end function
    function tercet_from_grid(device, basis, grid, coefficients) &
        bind(C, name="tercet_from_grid")
      import
      type(tercet_device), value :: device
      type(tercet_basis), value :: basis
      type(tercet_array), intent(in) :: grid
      type(tercet_array), intent(in) :: coefficients
      integer(c_int32_t) :: tercet_from_grid
    end function
    function tercet_density(device, basis, coefficients, weights, density) &
        bind(C, name="tercet_density")
      import
      type(tercet_device), value :: device
      type(tercet_basis), value :: basis
      type(tercet_array), intent(in) :: coefficients
      type(tercet_array), intent(in) :: weights
      type(tercet_array), intent(in) :: density
      integer(c_int32_t) :: tercet_density
    end function
    function tercet_hamiltonian_create(device, basis, kinetic, potential, hamiltonian) &
        bind(C, name="tercet_hamiltonian_create")
      import
      type(tercet_device), value :: device
      type(tercet_basis), value :: basis
      type(tercet_array), intent(in) :: kinetic
      type(tercet_array), intent(in) :: potential
      type(tercet_operator), intent(out) :: hamiltonian
      integer(c_int32_t) :: tercet_hamiltonian_create
    end function
    function tercet_hamiltonian_set_potential(device, hamiltonian, potential) &
        bind(C, name="tercet_hamiltonian_set_potential")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: hamiltonian
      type(tercet_array), intent(in) :: potential
      integer(c_int32_t) :: tercet_hamiltonian_set_potential
    end function
    function tercet_hamiltonian_set_projectors(device, hamiltonian, projectors, couplings) &
        bind(C, name="tercet_hamiltonian_set_projectors")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: hamiltonian
      type(tercet_array), intent(in) :: projectors
      type(tercet_array), intent(in) :: couplings
      integer(c_int32_t) :: tercet_hamiltonian_set_projectors
    end function
    function tercet_hamiltonian_preconditioner(device, hamiltonian, energy, preconditioner) &
        bind(C, name="tercet_hamiltonian_preconditioner")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: hamiltonian
      real(c_double), value :: energy
      type(tercet_operator), intent(out) :: preconditioner
      integer(c_int32_t) :: tercet_hamiltonian_preconditioner
    end function
    function tercet_sparse_csr(device, rows, columns, base, offsets, indices, values, matrix) &
        bind(C, name="tercet_sparse_csr")
      import
      type(tercet_device), value :: device
      integer(c_int64_t), value :: rows
      integer(c_int64_t), value :: columns
      integer(c_int32_t), value :: base
      type(tercet_array), intent(in) :: offsets
      type(tercet_array), intent(in) :: indices
      type(tercet_array), intent(in) :: values
      type(tercet_operator), intent(out) :: matrix
      integer(c_int32_t) :: tercet_sparse_csr
    end function
    function tercet_sparse_coo(device, rows, columns, base, row_indices, column_indices, values, matrix) &
        bind(C, name="tercet_sparse_coo")
      import
      type(tercet_device), value :: device
      integer(c_int64_t), value :: rows
      integer(c_int64_t), value :: columns
      integer(c_int32_t), value :: base
      type(tercet_array), intent(in) :: row_indices
      type(tercet_array), intent(in) :: column_indices
      type(tercet_array), intent(in) :: values
      type(tercet_operator), intent(out) :: matrix
      integer(c_int32_t) :: tercet_sparse_coo
    end function
    function tercet_sparse_ldu(device, base, owner, neighbour, lower, diagonal, upper, matrix) &
        bind(C, name="tercet_sparse_ldu")
      import
      type(tercet_device), value :: device
      integer(c_int32_t), value :: base
      type(tercet_array), intent(in) :: owner
      type(tercet_array), intent(in) :: neighbour
      type(tercet_array), intent(in) :: lower
      type(tercet_array), intent(in) :: diagonal
      type(tercet_array), intent(in) :: upper
      type(tercet_operator), intent(out) :: matrix
      integer(c_int32_t) :: tercet_sparse_ldu
    end function
    function tercet_sparse_set_values(device, matrix, values) &
        bind(C, name="tercet_sparse_set_values")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: matrix
      type(tercet_array), intent(in) :: values
      integer(c_int32_t) :: tercet_sparse_set_values
    end function
    function tercet_sparse_set_ldu(device, matrix, lower, diagonal, upper) &
        bind(C, name="tercet_sparse_set_ldu")
      import
      type(tercet_device), value :: device
      type(tercet_operator), value :: matrix
      type(tercet_array), intent(in) :: lower
      type(tercet_array), intent(in) :: diagonal
      type(tercet_array), intent(in) :: upper
      integer(c_int32_t) :: tercet_sparse_set_ldu
    end function
    pure function tercet_raw_last_error() &
        bind(C, name="tercet_last_error")
      import
      type(c_ptr) :: tercet_raw_last_error
    end function
    pure function tercet_raw_version() &
        bind(C, name="tercet_version")
      import
      type(c_ptr) :: tercet_raw_version
    end function
  end interface
  ! End of what it writes.

  ! Describes an array or a section where it lies. The array needs the TARGET or the POINTER attribute.
  interface tercet_array
    module procedure of_float32, of_float64, of_complex64, of_complex128, of_int32, of_int64
  end interface

  interface
    pure function tercet_raw_length(address) &
      bind(C, name="strlen")
      import
      type(c_ptr), value :: address
      integer(c_size_t) :: tercet_raw_length
    end function
  end interface

  abstract interface
    ! A callback. c_f_pointer makes x(columns, count) and y(rows, count) of its two addresses.
    function tercet_multiply(context, count, x, y) bind(C)
      import
      type(c_ptr), value :: context, x, y
      integer(c_int64_t), value :: count
      integer(c_int32_t) :: tercet_multiply
    end function
  end interface

contains

  ! Tercet's batch axes come first, and Fortran's last. This keeps the first `rank` axes as one member, such as
  ! 2 for the matrices of a(n, n, count) and 1 for the vectors of w(n, count), and moves the others to the front.
  recursive function tercet_batch(array, rank) result(d)
    type(tercet_array), intent(in) :: array
    integer, intent(in) :: rank
    type(tercet_array) :: d
    integer :: n

    d = array
    n = array%ndim
    if (rank < 0 .or. rank > n .or. n > TERCET_MAX_AXES) then
      d%ndim = -1
    else
      d%shape(:n) = [array%shape(n:rank + 1:-1), array%shape(:rank)]
      d%strides(:n) = [array%strides(n:rank + 1:-1), array%strides(:rank)]
    end if
  end function

  ! Stops the program with the last error, unless the status is TERCET_OK.
  recursive subroutine tercet_check(status)
    integer(c_int32_t), intent(in) :: status
    character(:), allocatable :: message

    if (status == TERCET_OK) return
    message = tercet_last_error()
    error stop message
  end subroutine

  recursive function tercet_device_open(name, options, device) result(status)
    character(*), intent(in), optional :: name
    type(tercet_device_options), intent(in), optional :: options
    type(tercet_device), intent(out) :: device
    integer(c_int32_t) :: status

    if (present(name)) then
      status = tercet_raw_device_open(trim(name) // c_null_char, options, device)
    else
      status = tercet_raw_device_open(options=options, device=device)
    end if
  end function

  ! As FFTW's Fortran interface does, it transforms the first axes, and a real transform halves the very first.
  ! `axes` names others, counted from 1, and then the first of those is halved.
  recursive function tercet_fft_plan_create(kind, lengths, scaling, plan, axes) result(status)
    integer(c_int32_t), intent(in) :: kind, scaling
    integer, intent(in) :: lengths(:)
    type(tercet_fft_plan), intent(out) :: plan
    integer, intent(in), optional :: axes(size(lengths))
    integer(c_int32_t) :: status, own(size(lengths))
    integer :: n, i

    n = size(lengths)
    own = [(i - 1, i=1, n)]
    if (present(axes)) own = merge(axes - 1, TERCET_MAX_AXES, axes > 0)
    status = tercet_raw_fft_plan_create(kind, n, int(lengths(n:1:-1), c_int64_t), [own(n:1:-1)], scaling, plan)
  end function

  ! These three texts have stated lengths, since gfortran keeps a deferred one in a variable that threads share.
  recursive function tercet_device_name(device) result(name)
    type(tercet_device), intent(in) :: device
    character(tercet_raw_length(tercet_raw_device_name(device))) :: name

    call fetch(tercet_raw_device_name(device), name)
  end function

  recursive function tercet_last_error() result(message)
    character(tercet_raw_length(tercet_raw_last_error())) :: message

    call fetch(tercet_raw_last_error(), message)
  end function

  recursive function tercet_version() result(version)
    character(tercet_raw_length(tercet_raw_version())) :: version

    call fetch(tercet_raw_version(), version)
  end function

  recursive subroutine fetch(address, text)
    type(c_ptr), intent(in) :: address
    character(*), intent(out) :: text
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(address, letters, [len(text)])
    text = transfer(letters, text)
  end subroutine

  ! A section of more than four axes, or with a step that is no whole number of elements, gets an ndim that
  ! every call refuses.
  recursive function described(at, dtype, bytes, extents) result(d)
    type(c_ptr), intent(in) :: at(0:)
    integer(c_int32_t), intent(in) :: dtype
    integer, intent(in) :: bytes
    integer(c_int64_t), intent(in) :: extents(:)
    type(tercet_array) :: d
    integer(c_intptr_t) :: step
    integer :: axis

    d = tercet_host_array(at(0), dtype, size(extents), extents, TERCET_COLUMN_MAJOR)
    if (.not. c_associated(at(0)) .and. all(extents > 0)) d%ndim = -1
    if (.not. c_associated(at(0)) .or. size(extents) > ubound(at, 1)) return
    do axis = 1, size(extents)
      step = transfer(at(axis), step) - transfer(at(0), step)
      if (extents(axis) > 1) d%strides(axis) = step / bytes
      if (mod(step, int(bytes, c_intptr_t)) /= 0) d%ndim = -1
    end do
  end function

  ! Without bind(C), gfortran loses the stride of a component, such as cells%pressure or z%im.
  recursive function of_float32(a) result(d) bind(C, name="")
    real(c_float), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_FLOAT32
    include "tercet_describe.inc"
  end function

  recursive function of_float64(a) result(d) bind(C, name="")
    real(c_double), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_FLOAT64
    include "tercet_describe.inc"
  end function

  recursive function of_complex64(a) result(d) bind(C, name="")
    complex(c_float_complex), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_COMPLEX64
    include "tercet_describe.inc"
  end function

  recursive function of_complex128(a) result(d) bind(C, name="")
    complex(c_double_complex), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_COMPLEX128
    include "tercet_describe.inc"
  end function

  recursive function of_int32(a) result(d) bind(C, name="")
    integer(c_int32_t), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_INT32
    include "tercet_describe.inc"
  end function

  recursive function of_int64(a) result(d) bind(C, name="")
    integer(c_int64_t), pointer, intent(in) :: a(..)
    integer(c_int32_t), parameter :: dtype = TERCET_INT64
    include "tercet_describe.inc"
  end function

end module
