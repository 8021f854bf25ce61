! Reductions across threads and across teams.
! OPT[host]: O0 O2
! REPEAT[host]: 5
program reductions
  implicit none
  integer, parameter :: n = 1001
  real(8) :: x(n), total
  integer :: i, largest, count, teams

  x = [(real(i, 8), i = 1, n)]
  do teams = 1, 7, 3
    total = 0.5d0
    largest = 0
    !$omp target teams distribute parallel do reduction(+: total) reduction(max: largest) num_teams(teams)
    do i = 1, n
      total = total + x(i)
      largest = max(largest, mod(7 * i, 1000))
    end do
    if (total /= 501501.5d0 .or. largest /= 999) error stop "wrong combined reduction"

    count = 3
    !$omp target teams distribute reduction(+: count) num_teams(teams)
    do i = 1, 50
      count = count + i
    end do
    if (count /= 1278) error stop "wrong teams reduction"
  end do

  count = 0
  !$omp target parallel do reduction(+: count) map(count)
  do i = 1, n
    count = count + 1
  end do
  if (count /= n) error stop "wrong parallel reduction"
  call with_part_of_a_block(5)
contains
  ! The teams' results are combined inside the parallel region, here by fewer threads than a block has.
  subroutine with_part_of_a_block(n)
    use omp_lib
    integer :: n, digits, marks(3), j
    digits = 5
    !$omp target teams distribute parallel do reduction(+: digits) num_teams(3) if(parallel: n > 9)
    do j = 1, n
      digits = digits + 10**j
    end do
    if (digits /= 111115) error stop "with a false if"
    !$omp target teams reduction(+: digits) num_teams(3) map(digits, marks)
    marks(1 + omp_get_team_num()) = 1
    !$omp distribute parallel do reduction(+: digits)
    do j = 1, n
      digits = digits + 10**j
    end do
    !$omp end target teams
    if (digits /= 222225) error stop "after a statement"
  end subroutine
end program
