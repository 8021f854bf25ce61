! `thread_limit` holds on combined constructs in flang's default version of OpenMP, which stays in force.
! FLAGS: -fopenmp-version=31 -cpp
! ENV[host]: OMP_NUM_THREADS_DEV=4
program thread_limit_by_default
  use omp_lib
  implicit none
  integer :: i, limit, most

  limit = 2 + command_argument_count()
  most = 0
  !$omp target teams distribute parallel do &
  !$omp THREAD_LIMIT(limit) reduction(max: most)
  do i = 1, 1000
    most = max(most, omp_get_num_threads())
  end do
  if (most /= 2) error stop "a limit that is computed was dropped"

  !$omp target teams num_teams(1) thread_limit(3) map(from: most)
  !$omp parallel
  !$omp atomic write
  most = omp_get_num_threads()
  !$omp end parallel
  !$omp end target teams
  if (most /= 3) error stop "a constant limit was dropped"
  if (_OPENMP /= 201107) error stop "the preprocessor saw another version"
end program
