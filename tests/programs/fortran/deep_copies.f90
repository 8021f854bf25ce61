! An object takes its allocatable components along, at any depth, in a clause of any kind or in none.
! ENV[apu]: HSA_XNACK=0
! FINDS: unwritten-copy.*'(one|list|type\()
module bodies
  implicit none
  type :: cell
    integer :: id
    real, allocatable :: values(:, :), mass
  end type
  type, extends(cell) :: body
    type(cell) :: core, shell(2:3)
    type(cell), allocatable :: parts(:)
    character(:), allocatable :: name
    real, allocatable :: unused(:)
  end type
  type :: link
    integer, allocatable :: value
    type(link), allocatable :: next
  end type
contains
  subroutine fill_cell(c, columns)
    type(cell), intent(out) :: c
    integer, intent(in) :: columns
    allocate (c%values(0:2, columns), c%mass)
    c%values = 0
    c%mass = 0
    c%id = 0
  end subroutine

  subroutine fill(b)
    type(body), intent(out) :: b
    allocate (b%parts(2))
    call fill_cell(b%cell, 1)
    call fill_cell(b%core, 2)
    call fill_cell(b%shell(3), 3)
    call fill_cell(b%parts(2), 4)
    b%name = "moon"
  end subroutine

  subroutine change_cell(c)
    !$omp declare target
    type(cell), intent(inout) :: c
    c%values(0, size(c%values, 2)) = size(c%values)
    c%mass = 5
    c%id = 7
  end subroutine

  subroutine change(b)
    !$omp declare target
    type(body), intent(inout) :: b
    call change_cell(b%cell)
    call change_cell(b%core)
    call change_cell(b%shell(3))
    call change_cell(b%parts(2))
    b%name(4:4) = "d"
    if (allocated(b%unused)) b%id = 0
  end subroutine

  logical function is_changed(c, columns)
    type(cell), intent(in) :: c
    integer, intent(in) :: columns
    is_changed = c%values(0, columns) == 3 * columns .and. c%mass == 5 .and. c%id == 7
  end function

  subroutine check(b, how)
    type(body), intent(inout) :: b
    character(*), intent(in) :: how
    if (.not. (is_changed(b%cell, 1) .and. is_changed(b%core, 2) .and. is_changed(b%shell(3), 3) &
               .and. is_changed(b%parts(2), 4) .and. b%name(4:4) == "d")) error stop how
    call fill(b)
  end subroutine

  subroutine change_target(cells)
    type(cell), pointer, intent(in) :: cells(:)
    !$omp target
    cells(1)%id = 4
    !$omp end target
  end subroutine

  subroutine change_arguments(any, given, absent)
    class(body), intent(inout) :: any(:)
    type(cell), intent(inout), optional :: given, absent
    !$omp target
    any(2)%parts(2)%mass = 1
    if (present(given)) call change_cell(given)
    if (present(absent)) call change_cell(absent)
    !$omp end target
  end subroutine
end module

program deep_copies
  use bodies
  implicit none
  type(body) :: one, two(2)
  type(body), allocatable :: some(:)
  type(cell), allocatable :: many(:)
  type(cell), pointer :: cells(:)
  type(link) :: list, copy

  allocate (some(2))
  call fill(one)
  call fill(two(2))
  call fill(some(2))

  !$omp target
  call change(one)
  call change(two(2))
  call change(some(2))
  !$omp end target
  call check(one, "an object that is passed on")
  call check(two(2), "an array in no clause")
  call check(some(2), "an allocatable array in no clause")

  !$omp target
  one%core%mass = 1
  one%shell(3)%mass = 2
  one%parts(2)%mass = 3
  !$omp end target
  if (one%core%mass + one%shell(3)%mass + one%parts(2)%mass /= 6) error stop "paths with subscripts"

  !$omp target map(from: one)
  call change(one)
  !$omp end target
  call check(one, "the bounds under from")

  !$omp target enter data map(alloc: some)
  !$omp target update to(some)
  !$omp target
  call change(some(2))
  !$omp end target
  !$omp target update from(some)
  !$omp target exit data map(delete: some)
  call check(some(2), "target update")

  !$omp target data map(one%core)
  !$omp target
  call change_cell(one%core)
  !$omp end target
  !$omp end target data
  if (.not. is_changed(one%core, 2)) error stop "a component as a list item"

  call change_arguments(some, two(2)%core)
  if (some(2)%parts(2)%mass /= 1 .or. .not. is_changed(two(2)%core, 2)) error stop "arguments"

  allocate (cells(1))
  call change_target(cells)
  if (cells(1)%id /= 4) error stop "the target of a constant pointer"

  !$omp target map(to: one%core%id)
  one%id = one%core%id + 1
  associate (inner => one%shell(3))
    inner%mass = 6
  end associate
  !$omp end target
  if (one%id /= 8 .or. one%shell(3)%mass /= 6) error stop "components of one name"

  allocate (list%next)
  allocate (list%next%next)
  allocate (list%next%next%value)
  !$omp target map(from: list)
  list%next%next%value = 9
  !$omp end target
  if (list%next%next%value /= 9) error stop "a recursive type"
  ! This reads the types in the descriptors, which `from` must not have overwritten.
  copy = list
  if (copy%next%next%value /= 9) error stop "a descriptor's type"

  ! A mapper that took stack for each element would run out of it.
  allocate (many(100000))
  call fill_cell(many(100000), 1)
  !$omp target
  call change_cell(many(100000))
  !$omp end target
  if (.not. is_changed(many(100000), 1)) error stop "a long array"
end program
