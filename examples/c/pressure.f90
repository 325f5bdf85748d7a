! The pressure equation of a finite-volume code, -div(grad(p) / rho) = s, in a unit box with closed walls.
! The density changes from step to step, so the matrix and its multigrid take new values on the same mesh.
program pressure
  use, intrinsic :: iso_fortran_env, only: real64
  use tercet
  implicit none

  integer, parameter :: n = 64, cells = n * n, faces = 2 * n * (n - 1)
  real(real64), parameter :: pi = acos(-1.0_real64), h = 1.0_real64 / n
  integer, target :: owner(faces), neighbour(faces)
  real(real64), target :: off_diagonal(faces), diagonal(cells), source(cells), p(cells)
  real(real64) :: x(cells), y(cells), exact(cells)
  type(tercet_device) :: device
  type(tercet_operator) :: matrix, multigrid
  type(tercet_convergence) :: outcome
  integer :: i, j, step

  x = [(((i - 0.5_real64) * h, i=1, n), j=1, n)]
  y = [(((j - 0.5_real64) * h, i=1, n), j=1, n)]
  owner = [((i + n * (j - 1), i=1, n - 1), j=1, n), (i, i=1, cells - n)]
  neighbour = [owner(:faces / 2) + 1, owner(faces / 2 + 1:) + n]
  exact = cos(pi * x) * cos(pi * y)

  ! Without a name it opens the backend that TERCET_BACKEND names, or else the CPU.
  call tercet_check(tercet_device_open(device=device))
  p = 0
  do step = 1, 3
    call assemble(slope=2.0_real64 * (step - 1))
    if (step == 1) then
      call tercet_check(tercet_sparse_ldu(device, 1, tercet_array(owner), tercet_array(neighbour), &
                                          tercet_array(off_diagonal), tercet_array(diagonal), &
                                          tercet_array(off_diagonal), matrix))
      call tercet_check(tercet_preconditioner_create(device, TERCET_MULTIGRID, matrix, preconditioner=multigrid))
    else
      call tercet_check(tercet_sparse_set_ldu(device, matrix, tercet_array(off_diagonal), tercet_array(diagonal), &
                                              tercet_array(off_diagonal)))
      call tercet_check(tercet_preconditioner_update(device, multigrid, matrix))
    end if
    call tercet_check(tercet_krylov(device, TERCET_CG, matrix, tercet_array(source), &
                                    tercet_solver_options(preconditioner=multigrid, rtol=1e-8_real64, use_guess=1), &
                                    tercet_array(p), outcome))
    ! Closed walls fix the pressure only up to a constant.
    p = p - sum(p) / cells
    print "('Step ', i0, ' takes ', i0, ' iterations. The error is ', es8.2, '.')", step, outcome%iterations, &
      maxval(abs(p - exact))
  end do

  call tercet_operator_free(multigrid)
  call tercet_operator_free(matrix)
  call tercet_device_free(device)

contains

  ! The coefficients for 1 / rho = 1 + slope x, and the source that gives the exact pressure.
  subroutine assemble(slope)
    real(real64), intent(in) :: slope
    integer :: f

    diagonal = 0
    do f = 1, faces
      off_diagonal(f) = -(1 + slope * (x(owner(f)) + x(neighbour(f))) / 2)
      diagonal(owner(f)) = diagonal(owner(f)) - off_diagonal(f)
      diagonal(neighbour(f)) = diagonal(neighbour(f)) - off_diagonal(f)
    end do
    source = h**2 * (2 * pi**2 * (1 + slope * x) * exact + slope * pi * sin(pi * x) * cos(pi * y))
    source = source - sum(source) / cells
  end subroutine

end program
