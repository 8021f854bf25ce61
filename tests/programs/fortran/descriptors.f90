! Allocatable, pointer and assumed-shape arrays keep their bounds on the device, and their
! descriptors still point at host memory afterwards.
! ENV[apu]: HSA_XNACK=0
! FINDS: stale-on-host.*'a'
program descriptors
  implicit none
  integer, allocatable, target :: a(:, :)
  integer, pointer :: column(:)
  integer :: bounds(2), i, j

  allocate (a(-2:5, 3), source=1)
  !$omp target enter data map(to: a)
  !$omp target teams distribute parallel do collapse(2)
  do j = 1, 3
    do i = -2, 5
      a(i, j) = a(i, j) + 10 * j + i
    end do
  end do
  if (any(a /= 1)) error stop "the device shares the host's array"
  !$omp target exit data map(from: a)
  if (a(-2, 1) /= 9 .or. a(5, 3) /= 36) error stop "wrong allocatable array"

  column(10:) => a(:, 2)
  !$omp target map(column) map(from: bounds)
  bounds(1) = lbound(column, 1)
  bounds(2) = ubound(column, 1)
  column(10) = -1
  !$omp end target
  if (any(bounds /= [10, 17]) .or. a(-2, 2) /= -1) error stop "wrong pointer array"
  if (.not. associated(column, a(:, 2))) error stop "the pointer moved"

  call double(a(:, 3))
  if (a(-2, 3) /= 58 .or. a(5, 3) /= 72) error stop "wrong assumed-shape array"
  deallocate (a)

contains
  subroutine double(v)
    integer :: v(:), k
    !$omp target teams distribute parallel do map(v)
    do k = 1, size(v)
      v(k) = 2 * v(k)
    end do
  end subroutine
end program
