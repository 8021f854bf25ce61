! Sections of `declare target` variables, empty ones too, and allocatable `link` variables.
! ENV[apu]: HSA_XNACK=0
! NOT-CHECKED: it reads what has not been copied, to see that it was not
module tables
  implicit none
  integer :: table(0:3, 2), linked(4)
  integer, allocatable :: sized(:)
  !$omp declare target(table)
  !$omp declare target link(linked, sized)
contains
  integer function total(i)
    !$omp declare target
    integer, intent(in) :: i
    total = table(i - 1, 2) + linked(i) + sized(i) + size(sized)
  end function
end module

program declared_variables
  use tables
  implicit none
  integer :: result, none

  none = command_argument_count()
  table = 0
  table(:, 2) = [1, 2, 3, 4]
  linked = [10, 20, 30, 40]
  sized = [100, 200, 300, 400]
  !$omp target update to(table(:, 2), table(3:none, 1))
  !$omp target data map(to: linked(3:4), sized)
  table(2, 2) = 5
  !$omp target map(always, to: table(2:2, 2)) map(from: result)
  result = total(3) + 1000 * total(4)
  table(:, 1) = 7
  !$omp end target
  !$omp end target data
  if (result /= 448339) error stop "wrong elements on the device"
  !$omp target update from(table(2:3, 1))
  if (any(table(:, 1) /= [0, 0, 7, 7])) error stop "wrong elements came back"
end program
