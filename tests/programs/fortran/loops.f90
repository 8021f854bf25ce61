! Each kind of loop visits each iteration once, whatever the trip count and its integer kind.
! OPT: O0 O2
program loops
  use omp_lib
  implicit none
  integer, parameter :: sizes(*) = [0, 1, 3, 64, 257]
  integer :: visits(300), grid(17, 9), k, n, i, j
  integer(8) :: wide
  logical :: on_host

  !$omp target map(from: on_host)
  on_host = omp_is_initial_device()
  !$omp end target
  if (on_host) error stop "the region ran on the host"

  do k = 1, size(sizes)
    n = sizes(k)
    visits = 0
    !$omp target teams distribute parallel do num_teams(3)
    do i = 1, n
      visits(i) = visits(i) + 1
    end do
    !$omp target teams distribute num_teams(5)
    do i = n, 1, -1
      visits(i) = visits(i) + 10
    end do
    !$omp target parallel do num_threads(3)
    do i = 1, n
      visits(i) = visits(i) + 100
    end do
    !$omp target teams distribute parallel do
    do wide = 1, int(n, 8)
      visits(wide) = visits(wide) + 1000
    end do
    if (any(visits(:n) /= 1111) .or. any(visits(n + 1:) /= 0)) error stop "wrong visits"
  end do

  grid = 0
  !$omp target teams distribute parallel do collapse(2) num_teams(4)
  do j = 1, 9
    do i = 1, 17, 2
      grid(i, j) = grid(i, j) + 100 * j + i
    end do
  end do
  do j = 1, 9
    do i = 1, 17
      if (grid(i, j) /= mod(i, 2) * (100 * j + i)) error stop "wrong collapsed loop"
    end do
  end do
end program
