! The Fortran module, against Fortran's own intrinsics and closed forms.
module ramp
  use tercet
  implicit none
contains
  ! The diagonal matrix 1, 2, 3 and so on.
  function multiply(context, count, x, y) bind(C)
    type(c_ptr), value :: context, x, y
    integer(c_int64_t), value :: count
    integer(c_int32_t) :: multiply
    real(c_double), pointer :: vectors(:, :), products(:, :)
    integer, pointer :: n
    integer :: i

    call c_f_pointer(context, n)
    call c_f_pointer(x, vectors, [int(n, c_int64_t), count])
    call c_f_pointer(y, products, [int(n, c_int64_t), count])
    products = spread([(i, i=1, n)], 2, count) * vectors
    multiply = 0
  end function
end module

program checks
  use ramp
  implicit none
  integer, parameter :: dp = c_double
  type(tercet_device) :: device

  call require(tercet_device_open("tpu", device=device) == TERCET_INVALID_ARGUMENT, "a wrong name")
  call require(index(tercet_last_error(), 'no backend "tpu"') > 0, "its message")
  call tercet_check(tercet_device_open("cpu  ", tercet_device_options(threads=1), device))
  call require(tercet_device_name(device) == "cpu", "its name")
  call require(tercet_device_threads(device) == 1, "its threads")
  call sections
  call components
  call batches
  call transforms
  call operators
  call tercet_device_free(device)
  print "(a)", tercet_version()

contains

  subroutine require(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine components
    type cell
      real(dp) :: p, q, r
    end type
    type(cell), target :: cells(3)
    complex(dp), target :: z(3)

    cells = cell(1, 2, 3)
    z = [(4, 7), (5, 8), (6, 9)]
    call tercet_check(tercet_copy(device, tercet_array(z%im), tercet_array(cells%q)))
    call require(all(nint([cells%p, cells%q, cells%r]) == [1, 1, 1, 7, 8, 9, 3, 3, 3]), "a component")
  end subroutine

  subroutine sections
    real(dp), target :: a(0:6, -2:5), c(5, 4), before(5, 4), nothing(0, 3), deep(2, 2, 2, 2, 4), copy(2, 2, 2, 2, 4)
    real(c_float), target :: u(4, 5, 3, 4), v(2, 5, 2, 2)

    call random_number(a)
    call random_number(c)
    before = c
    call tercet_check(tercet_gemm(device, TERCET_PLAIN, TERCET_TRANSPOSE, 1.0_dp, tercet_array(a(5:1:-2, :)), &
                                  tercet_array(a(0:1, :)), 0.0_dp, tercet_array(c(2:4, 1:4:3))))
    before(2:4, 1:4:3) = matmul(a(5:1:-2, :), transpose(a(0:1, :)))
    call require(all(abs(c - before) < 1e-14_dp), "sections of matrices")
    call random_number(u)
    call tercet_check(tercet_copy(device, tercet_array(u(1:3:2, :, 2:, 4:1:-3)), tercet_array(v)))
    call require(.not. any(abs(v - u(1:3:2, :, 2:, 4:1:-3)) > 0), "four axes")
    call tercet_check(tercet_copy(device, tercet_array(u(:, 1, :, 2:3)), tercet_array(u(:, 2, :, 1:2))))
    call require(.not. any(abs(u(:, 1, :, 2:3) - u(:, 2, :, 1:2)) > 0), "three axes")
    call tercet_check(tercet_copy(device, tercet_array(nothing), tercet_array(nothing)))
    call random_number(deep)
    call tercet_check(tercet_copy(device, tercet_array(deep), tercet_array(copy)))
    call require(.not. any(abs(deep - copy) > 0), "five axes")
    call require(tercet_copy(device, tercet_array(deep(:, :, :, :, ::2)), tercet_array(copy(:, :, :, :, :2))) &
                 == TERCET_INVALID_ARGUMENT, "a section of five axes")
  end subroutine

  subroutine batches
    complex(dp), target :: h(3, 3, 2, 4), v(3, 3, 2, 4), determinant
    real(dp), target :: w(3, 2, 4)
    real(dp) :: parts(3, 3, 2)
    integer :: i, j

    do j = 1, 4
      do i = 1, 2
        call random_number(parts)
        h(:, :, i, j) = cmplx(parts(:, :, 1) + transpose(parts(:, :, 1)), parts(:, :, 2) - transpose(parts(:, :, 2)), dp)
      end do
    end do
    call tercet_check(tercet_eigh(device, tercet_batch(tercet_array(h), 2), values=tercet_batch(tercet_array(w), 1), &
                                  vectors=tercet_batch(tercet_array(v), 2)))
    do j = 1, 4
      do i = 1, 2
        call require(all(abs(matmul(matmul(conjg(transpose(v(:, :, i, j))), h(:, :, i, j)), v(:, 3, i, j)) &
                             - [0.0_dp, 0.0_dp, w(3, i, j)]) < 1e-13_dp), "eigh")
      end do
    end do
    call tercet_check(tercet_det(device, tercet_array(h(:, :, 2, 3)), tercet_array(determinant)))
    call require(abs(determinant - product(w(:, 2, 3))) < 1e-13_dp, "a scalar")
  end subroutine

  subroutine transforms
    real(dp), parameter :: pi = acos(-1.0_dp)
    real(dp), target :: u(8, 5, 2)
    complex(dp), target :: spectrum(5, 5, 2), lines(8, 3, 2)
    type(tercet_fft_plan) :: plan
    integer :: i, j, k

    u = reshape([(((k * cos(2 * pi * (2 * i / 8.0_dp + j / 5.0_dp)), i=0, 7), j=0, 4), k=1, 2)], shape(u))
    call tercet_check(tercet_fft_plan_create(TERCET_FFT_REAL, [8, 5], TERCET_SCALE_NONE, plan))
    call tercet_check(tercet_fft_forward(device, plan, tercet_array(u), tercet_array(spectrum)))
    call tercet_fft_plan_free(plan)
    spectrum(3, 2, :) = spectrum(3, 2, :) - [20, 40]
    call require(all(abs(spectrum) < 1e-12_dp), "the first axis is halved")
    call tercet_check(tercet_fft_plan_create(TERCET_FFT_REAL, [5], TERCET_SCALE_FORWARD, plan, axes=[2]))
    call tercet_check(tercet_fft_forward(device, plan, tercet_array(u), tercet_array(lines)))
    call tercet_fft_plan_free(plan)
    call require(abs(lines(2, 2, 2) - (0, 1)) < 1e-14_dp, "a named axis")
  end subroutine

  subroutine operators
    integer, target :: n = 40
    real(dp), target :: w(3), v(40, 3)
    type(tercet_operator) :: a
    procedure(tercet_multiply), pointer :: given

    given => multiply
    call tercet_check(tercet_callback_create(device, tercet_callback(multiply=c_funloc(given), context=c_loc(n), &
                                                                     rows=n, columns=n, dtype=TERCET_FLOAT64), a))
    call tercet_check(tercet_eigsh(device, a, tercet_eigsh_options(which=TERCET_LARGEST), tercet_array(w), tercet_array(v)))
    call tercet_operator_free(a)
    call require(all(abs(w - [38, 39, 40]) < 1e-9_dp) .and. abs(v(39, 2)**2 - 1) < 1e-9_dp, "eigsh")
  end subroutine

end program
