! A clause copies the part of an object that it names, and leaves the rest as each side has it.
! ENV[apu]: HSA_XNACK=0
! NOT-CHECKED: it reads what has not been copied, to see that it was not
module solvers
  implicit none
  type :: solver
    integer :: step
    integer :: weights(0:3)
    integer, allocatable :: cells(:, :)
    integer, allocatable :: scale
    integer, pointer :: spare(:) => null()
  end type
  type :: model
    integer :: year
    type(solver), allocatable :: ocean
  end type
contains
  subroutine run_element(models)
    type(model), intent(inout) :: models(:)

    models(2)%year = 1
    !$omp target enter data map(to: models(2)%ocean%cells)
    models(2)%year = 2
    models(2)%ocean%step = 2
    !$omp target
    models(2)%ocean%cells = 9
    !$omp end target
    !$omp target update from(models(2)%ocean%cells)
    if (any(models(2)%ocean%cells /= 9)) error stop "an update through an allocatable object"
    !$omp target exit data map(from: models(2)%ocean%cells)
    if (models(2)%year /= 2 .or. models(2)%ocean%step /= 2) error stop "an element came back"
  end subroutine

  ! With only its components' data on the device, each region gets an object's newest values.
  subroutine run_with_data_alone(s, t)
    type(solver), intent(inout) :: s
    class(solver), intent(inout) :: t

    s%step = 1
    t%step = 1
    !$omp target enter data map(alloc: s%cells, t%cells)
    !$omp target enter data map(alloc: s%spare(3:4))
    s%step = 2
    t%step = 3
    !$omp target map(present, alloc: t%cells)
    s%spare(4) = s%step
    s%cells = t%step
    t%cells = s%spare(4)
    !$omp end target
    !$omp target nowait defaultmap(present: aggregate)
    s%cells(1, 1) = s%cells(1, 1) + 10
    !$omp end target
    !$omp taskwait
    !$omp target exit data map(from: s%cells, t%cells, s%spare(3:4))
    if (s%cells(1, 1) /= 13 .or. any(t%cells /= 2) .or. s%spare(4) /= 2) error stop "stale components"

    !$omp target map(from: s%cells)
    s%cells = s%step * s%scale
    s%weights(0) = 6
    !$omp end target
    if (any(s%cells /= 2) .or. s%weights(0) /= 6) error stop "a component beside a list item"
    if (s%scale /= 1) error stop "a component took the list item's map type"
  end subroutine

  subroutine run(self)
    class(solver), intent(inout) :: self
    integer :: on_device

    self%step = 1
    !$omp target data map(tofrom: self%cells)
    self%step = 2
    !$omp target
    self%cells = 7
    !$omp end target
    !$omp target update from(self%cells(2:3, :))
    if (self%step /= 2) error stop "an update brought the object back"
    if (any(self%cells(2:3, :) /= 7) .or. count(self%cells == 7) /= 6) error stop "wrong halo"
    !$omp end target data
    if (self%step /= 2 .or. any(self%cells /= 7)) error stop "the data region brought the object back"

    !$omp target map(from: self%cells)
    self%cells = 8
    !$omp end target
    if (self%step /= 2 .or. any(self%cells /= 8)) error stop "from overwrote the object"

    !$omp target enter data map(to: self, self%cells)
    self%step = 3
    !$omp target update to(self%cells)
    !$omp target map(from: on_device)
    on_device = self%step
    self%step = 4
    !$omp end target
    !$omp target exit data map(from: self, self%cells)
    if (on_device /= 2) error stop "an update sent the object"
    if (self%step /= 4) error stop "a listed object did not come back"
  end subroutine
end module

program parts_of_objects
  use solvers
  implicit none
  type(solver) :: s
  type(model) :: models(2)
  integer, target :: short(2), long(0:8)
  integer, pointer :: view(:)

  allocate (s%cells(4, 3), source=0)
  call run(s)
  models(2)%ocean = s
  call run_element(models)
  allocate (s%spare(4))
  s%scale = 1
  call run_with_data_alone(s, models(2)%ocean)

  s%weights = 1
  !$omp target map(s%weights(2:3))
  s%weights(3) = s%weights(2) + 4
  !$omp end target
  if (any(s%weights /= [1, 1, 1, 5])) error stop "a component that starts at 0"

  associate (weights => s%weights)
    !$omp target
    weights(1) = weights(3)
    !$omp end target
  end associate
  if (any(s%weights /= [1, 5, 1, 5])) error stop "an associate name"

  view => short
  !$omp target enter data map(alloc: view, long)
  !$omp target
  long = 6
  !$omp end target
  view => long
  !$omp target update from(view)
  if (lbound(view, 1) /= 0 .or. size(view) /= 9 .or. any(long /= 6)) error stop "old bounds from an update"
  !$omp target exit data map(from: view)
  if (size(view) /= 9) error stop "old bounds from exit data"
end program
