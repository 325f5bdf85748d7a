! Each OpenMP thread fails in its own way, and must read its own message.
use omp_lib
use tercet
implicit none
type(tercet_device) :: device
integer :: round, wrong

call tercet_check(tercet_device_open("cpu", device=device))
wrong = 0
!$omp parallel do num_threads(2) reduction(+:wrong)
do round = 1, 100000
  if (.not. is_own(device, 10**(4 * omp_get_thread_num()))) wrong = wrong + 1
end do
call tercet_device_free(device)
print "(i0)", wrong

contains

logical function is_own(device, dtype)
  type(tercet_device), intent(in) :: device
  integer, intent(in) :: dtype
  real(c_double), target :: a(2, 2)
  type(tercet_array) :: d
  character(80) :: expected

  d = tercet_array(a)
  d%dtype = -dtype
  write (expected, "(a, i0, a)") "tercet_inv: a has the dtype ", -dtype, ", which names no type."
  is_own = tercet_inv(device, d, d) == TERCET_WRONG_TYPE
  if (tercet_last_error() /= expected) is_own = .false.
  if (len(tercet_last_error()) /= len_trim(expected)) is_own = .false.
end function
end
