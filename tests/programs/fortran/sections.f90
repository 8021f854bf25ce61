! Only the named section of an array is mapped and updated.
! ENV[apu]: HSA_XNACK=0
! FINDS: stale-on-host.*'fixed'
program sections
  implicit none
  integer :: fixed(20), i
  integer, allocatable :: grown(:)

  fixed = 1
  allocate (grown(20), source=1)
  !$omp target map(fixed(5:10), grown(11:14))
  do i = 5, 10
    fixed(i) = i
  end do
  do i = 11, 14
    grown(i) = i
  end do
  !$omp end target
  if (sum(fixed) /= 14 + 45 .or. fixed(5) /= 5) error stop "wrong fixed section"
  if (sum(grown) /= 16 + 50 .or. grown(14) /= 14) error stop "wrong allocatable section"

  fixed = 0
  !$omp target data map(to: fixed)
  !$omp target
  do i = 1, 20
    fixed(i) = i
  end do
  !$omp end target
  !$omp target update from(fixed(3:4))
  !$omp end target data
  if (sum(fixed) /= 7 .or. fixed(3) /= 3) error stop "wrong update"
end program
