! The host device's threads do not share a scalar that each iteration of `do concurrent` assigns.
! TARGETS: host
! FLAGS: -fdo-concurrent-to-openmp=device
program concurrent_temporary
  implicit none
  integer, parameter :: n = 4000000
  integer, allocatable :: distance(:)
  integer :: i, offset
  allocate(distance(n))
  do concurrent (i = 1:n)
    offset = abs(i - 77)
    distance(i) = 3 + offset
  end do
  do i = 1, n
    if (distance(i) /= 3 + abs(i - 77)) error stop 'another iteration has changed it'
  end do
end program
