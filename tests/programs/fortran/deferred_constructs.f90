! A `nowait` construct sees its arguments, associate names and private scalars as they were.
! ENV[apu]: HSA_XNACK=0
module steps
  implicit none
contains
  subroutine send(column)
    integer, intent(in) :: column(:)
    !$omp target enter data map(to: column) nowait
  end subroutine

  subroutine add(column, amount)
    integer, intent(inout) :: column(:)
    integer, value :: amount
    integer :: i
    !$omp target teams distribute parallel do nowait
    do i = 1, size(column)
      column(i) = column(i) + amount
    end do
  end subroutine

  subroutine overwrite_stack()
    integer, volatile :: junk(2000)
    junk = -1
  end subroutine
end module

program deferred_constructs
  use steps
  implicit none
  integer, allocatable :: table(:, :)
  complex(8) :: factor
  type :: field
    integer :: step
    integer, allocatable :: cells(:)
  end type
  type(field) :: heat
  integer :: j

  allocate (table(20, 8), source=0)
  do j = 1, 8
    call send(table(:, j))
    call overwrite_stack()
  end do
  !$omp taskwait
  do j = 1, 8
    call add(table(:, j), j)
    call overwrite_stack()
  end do
  !$omp taskwait
  do j = 1, 8
    !$omp target exit data map(from: table(:, j))
  end do
  if (any(table(2, :) /= [(j, j = 1, 8)])) error stop "an argument's descriptor was lost"

  do j = 1, 8
    associate (column => table(:, j))
      !$omp target nowait
      column(3) = -j
      !$omp end target
    end associate
  end do
  !$omp taskwait
  if (any(table(3, :) /= [(-j, j = 1, 8)])) error stop "an associate name moved on"

  do j = 1, 8
    factor = j
    !$omp target map(table(4:4, j)) nowait
    table(4, j) = nint(factor%re)
    !$omp end target
  end do
  !$omp taskwait
  if (any(table(4, :) /= [(j, j = 1, 8)])) error stop "a private scalar moved on"

  heat = field(0, [0])
  !$omp target data map(heat%cells)
  do j = 1, 8
    !$omp target nowait depend(inout: heat)
    heat%cells(1) = heat%cells(1) + 1
    !$omp end target
    heat%step = heat%step + 1
  end do
  !$omp taskwait
  !$omp end target data
  if (heat%step /= 8 .or. heat%cells(1) /= 8) error stop "an unchanged object came back"
end program
