! A kernel with no loop must not run on a grid that leaves iterations out. AMD's has 4 million teams.
! FLAGS: -fopenmp-assume-teams-oversubscription -fopenmp-assume-threads-oversubscription
! TARGETS: gfx90a
! OPT: O2
! SEEDS: 1
! BUNDLE: no
! ENV: OMP_TEAMS_THREAD_LIMIT=1
! FAILS-WITH: a thread for each of its 5000000 iterations.*oversubscription
program no_loop_too_long
  implicit none
  integer, parameter :: n = 5000000
  integer :: last(1), i

  last = 0
  !$omp target teams distribute parallel do
  do i = 1, n
    if (i == n) last(1) = i
  end do
  if (last(1) /= n) error stop 'iterations were skipped'
end program
