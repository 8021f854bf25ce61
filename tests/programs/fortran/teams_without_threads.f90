! A team's copy keeps its address when the optimiser lets only one thread go on.
! TARGETS: gfx90a
! OPT: O1
program teams_without_threads
  use omp_lib
  implicit none
  integer :: total
  total = 0
  !$omp target teams num_teams(7) reduction(+: total)
  total = total + omp_get_num_teams()
  !$omp end target teams
  if (total /= 49) error stop 'teams reduction'
end program
