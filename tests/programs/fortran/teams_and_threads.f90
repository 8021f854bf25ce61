! Regions run on as many teams and threads as they ask for, and those run at the same time.
! OPT[host]: O0 O2
! ENV[host]: OMP_NUM_THREADS_DEV=4
program teams_and_threads
  use omp_lib
  implicit none
  integer :: teams(0:5), threads(0:5, 0:2), arrived, seen(0:2), limit, alone, asked

  asked = 6
  teams = 0
  !$omp target teams num_teams(asked) map(teams)
  teams(omp_get_team_num()) = omp_get_num_teams()
  !$omp end target teams
  if (any(teams /= 6)) error stop "wrong teams"

  threads = 0
  !$omp target teams num_teams(6) thread_limit(3) map(threads, limit)
  !$omp parallel
  threads(omp_get_team_num(), omp_get_thread_num()) = omp_get_num_threads()
  !$omp atomic write
  limit = omp_get_thread_limit()
  !$omp end parallel
  !$omp end target teams
  if (any(threads /= 3) .or. limit /= 3) error stop "wrong threads"

  ! Threads that ran one after another would not all see 3.
  arrived = 0
  !$omp target parallel num_threads(3) map(arrived, seen)
  !$omp atomic
  arrived = arrived + 1
  !$omp barrier
  seen(omp_get_thread_num()) = arrived
  !$omp end target parallel
  if (any(seen /= 3)) error stop "the threads did not meet"

  !$omp target map(from: alone)
  !$omp parallel if(asked < 0)
  alone = omp_get_num_threads()
  !$omp end parallel
  !$omp end target
  if (alone /= 1) error stop "the if clause was ignored"
end program
