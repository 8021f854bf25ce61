! On the host device a region may use Fortran's own runtime, and start inside a host parallel region.
! TARGETS: host
! flang 22 fails to describe that to a debugger.
! FLAGS: -g0
! STDOUT: ^ *on device 2$
program host_runtime
  use omp_lib
  implicit none
  integer :: a(4), widths(0:1), width

  a = 1
  !$omp target device(2)
  a = a + [1, 2, 3, 4]
  print "(a, i0)", "on device ", omp_get_device_num()
  !$omp end target
  if (any(a /= [2, 3, 4, 5])) error stop "wrong array assignment"

  !$omp parallel num_threads(2) private(width)
  !$omp target parallel num_threads(3) map(from: width)
  if (omp_get_thread_num() == 0) width = 10 * omp_get_level() + omp_get_num_threads()
  !$omp end target parallel
  widths(omp_get_thread_num()) = width
  !$omp end parallel
  if (any(widths /= 13)) error stop "the region did not start as an initial thread"
end program
