! y = a x + y on the default device.
!
!   omptarget fc -O2 -fopenmp-version=52 saxpy.f90 -o saxpy && ./saxpy
program saxpy
  implicit none
  real, allocatable :: x(:), y(:)
  integer :: i
  x = [(real(i), i=1, 1000)]
  y = x

  !$omp target teams distribute parallel do map(to: x) map(tofrom: y)
  do i = 1, size(y)
    y(i) = 2 * x(i) + y(i)
  end do

  if (any(y /= 3 * x)) error stop 'the result is wrong'
  print *, 'y(10) =', y(10)
end program
