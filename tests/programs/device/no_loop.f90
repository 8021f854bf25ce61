! With these flags flang gives each iteration a thread of its own, and emits no loop.
! FLAGS: -fopenmp-assume-teams-oversubscription -fopenmp-assume-threads-oversubscription
! SEEDS: 1
program no_loop
  use omp_lib
  implicit none
  integer, parameter :: n = 1001
  integer :: place(n + 1), i

  place = -1
  !$omp target teams distribute parallel do
  do i = 1, n
    if (.not. omp_is_initial_device()) then
      place(i) = omp_get_team_num() * omp_get_num_threads() + omp_get_thread_num()
    end if
  end do
  if (any(place /= [(i, i = 0, n - 1), -1])) error stop 'not one thread per iteration'
end program
