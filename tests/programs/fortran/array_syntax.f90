! Each thread of a loop can use array syntax, automatic arrays and intrinsics.
! TARGETS: sm_90 gfx90a
! OPT[gfx90a]: O0
program array_syntax
  implicit none
  real(8) :: field(5, 90)
  integer :: i
  call private_arrays(field)
  if (any(field(1, :) /= [(8 * i + 1, i = 1, 90)]) .or. any(field(5, :) /= [(4 * i, i = 1, 90)])) error stop 'private'
  call numbers(-7.5d0 + command_argument_count())
contains
  subroutine private_arrays(f)
    real(8), intent(out) :: f(:, :)
    real(8) :: column(size(f, 1)), v(3), ones(3, 3)
    integer :: j, k
    ones = 1
    !$omp target teams distribute parallel do private(column, v) map(from: f)
    do j = 1, size(f, 2)
      column = [(k * j, k = 1, size(column))]
      v = j
      v = matmul(ones, v) + [1d0, 0d0, 0d0]
      f(:, j) = column(size(column):1:-1) + minval(v)
      f(1, j) = f(1, j) + maxval(v) - minval(v)
    end do
  end subroutine

  subroutine numbers(x)
    real(8) :: x, r(3)
    complex(8) :: total, want, z
    integer :: i
    !$omp target map(from: r)
    r = [mod(x, 2d0), modulo(x, 2d0), real(nint(x), 8)]
    !$omp end target
    if (any(r /= [-1.5d0, 0.5d0, -8d0])) error stop 'numbers'

    total = 0
    want = 0
    !$omp target teams distribute parallel do private(z) reduction(+: total)
    do i = 1, 100
      z = cmplx(0.01d0 * i, 1, 8)
      total = total + abs(z) / z + exp(z) + z**2
    end do
    do i = 1, 100
      z = cmplx(0.01d0 * i, 1, 8)
      want = want + abs(z) / z + exp(z) + z**2
    end do
    if (.not. abs(total - want) < 1d-9) error stop 'complex numbers'
  end subroutine
end program
