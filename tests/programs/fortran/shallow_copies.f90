! What an object does not take along: the targets of its pointers, unless the program's mapper says
! so, and the rest of an array that is present in part.
! ENV[apu]: HSA_XNACK=0
module blocks
  implicit none
  type :: block
    integer, pointer :: cells(:)
  end type
  type :: row
    integer, pointer :: columns(:)
  end type
  !$omp declare mapper(row :: r) map(r, r%columns)
  type :: matrix
    type(row) :: first
  end type
  type :: field
    integer :: id
    integer, allocatable :: values(:)
  end type
contains
  subroutine set_fifth(array)
    integer, intent(inout) :: array(:)
    !$omp target
    array(5) = 5
    !$omp end target
  end subroutine
end module

program shallow_copies
  use blocks
  use iso_c_binding
  implicit none
  type(block), allocatable :: grid(:)
  type(matrix) :: sparse
  type(field), allocatable :: fields(:)
  type(row) :: alone
  type(c_ptr) :: address, seen
  integer, target :: plain(10)
  integer :: k

  allocate (grid(3))
  !$omp target enter data map(to: grid)
  do k = 1, 3
    allocate (grid(k)%cells(4), source=k)
    !$omp target enter data map(to: grid(k)%cells)
  end do
  !$omp target enter data map(to: grid)
  !$omp target teams distribute parallel do
  do k = 1, 3
    grid(k)%cells(2) = 10 * grid(k)%cells(1)
  end do
  do k = 1, 3
    !$omp target exit data map(from: grid(k)%cells)
    if (grid(k)%cells(2) /= 10 * k) error stop "a pointer's target was mapped with its object"
  end do
  !$omp target exit data map(delete: grid)

  allocate (sparse%first%columns(2), source=0)
  !$omp target
  sparse%first%columns(2) = 4
  !$omp end target
  if (sparse%first%columns(2) /= 4) error stop "a component's mapper was passed over"

  allocate (alone%columns(0:2))
  !$omp target map(from: alone)
  alone%columns = size(alone%columns)
  !$omp end target
  if (any(alone%columns /= 3)) error stop "a mapper's bounds under from"

  address = c_loc(plain)
  !$omp target map(from: seen)
  seen = address
  !$omp end target
  if (.not. c_associated(seen, c_loc(plain))) error stop "a C pointer keeps its value"

  allocate (fields(4))
  do k = 1, 4
    fields(k) = field(k, [k, 0])
  end do
  !$omp target enter data map(to: fields(3)%values)
  !$omp target
  fields(3)%values(2) = 2 * fields(3)%values(1)
  !$omp end target
  !$omp target exit data map(from: fields(3)%values)
  if (fields(3)%values(2) /= 6 .or. any(fields%id /= [1, 2, 3, 4])) error stop "one present element"

  plain = 0
  !$omp target data map(plain(4:6))
  call set_fifth(plain)
  !$omp end target data
  if (plain(5) /= 5) error stop "a present section, by a new descriptor"
end program
