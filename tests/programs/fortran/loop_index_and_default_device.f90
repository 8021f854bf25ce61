! The index of `loop` has its last value afterwards, and that of `do` is left alone. A statement may
! stand before `distribute`. A data region ends on the device on which it began.
! TARGETS: host sm_90,sm_90 gfx90a,gfx90a
! OPT: O2
program last_values
  use omp_lib
  implicit none
  integer :: a(20), seen(4), i, j, n
  logical :: on_host
  n = 20
  !$omp target map(from: a, seen, on_host)
  on_host = omp_is_initial_device()
  !$omp loop
  do i = n, 1, -3
    a(i) = i
  end do
  seen(1) = i
  !$omp loop bind(thread)
  do i = 5, 4
    a(i) = i
  end do
  seen(2) = i
  j = -1
  !$omp parallel num_threads(2)
  !$omp LOOP
  do i = 1, n
    a(i) = i
  end do
  !$omp do ! not a loop construct
  do j = 1, n
    a(j) = j
  end do
  !$omp end parallel
  seen(3:4) = [i, j]
  !$omp end target
  if (on_host .or. any(seen /= [-1, 5, 21, -1])) error stop 'indices'

  !$omp target teams num_teams(2) private(j)
  j = 3
  !$omp distribute parallel do
  do i = 1, n
    a(i) = i + j
  end do
  !$omp end target teams
  if (sum(a) /= 270) error stop 'a statement before distribute'

  !$omp target data map(a)
  !$omp target
  a(1) = 7
  !$omp end target
  call omp_set_default_device(1)
  !$omp end target data
  if (a(1) /= 7) error stop 'default device'
end program
