! All of a variable or section is mapped, where its type does not give its size or its place.
! ENV[apu]: HSA_XNACK=0
module items
  implicit none
  type base
    integer :: key
  end type
  type, extends(base) :: longer
    integer :: rest(4)
  end type
  type grid
    integer :: before
    integer, allocatable :: cells(:)
    integer :: after
  end type
  type level
    type(grid) :: grids(-1:2)
  end type
  integer :: linked(10)
  !$omp declare target link(linked)
contains
  subroutine strings(assumed, explicit)
    character(*) :: assumed(:), explicit(2)
    character(:), allocatable :: deferred
    deferred = 'wxyz'
    !$omp target enter data map(to: assumed(2:3))
    !$omp target map(assumed(2:3))
    assumed(3)(4:4) = assumed(2)(3:3)
    explicit(2)(4:4) = deferred(3:3)
    deferred(4:4) = '!'
    !$omp end target
    !$omp target exit data map(from: assumed(2:3))
    if (assumed(3) /= 'ijkg' .or. explicit(2) /= 'qrsy' .or. deferred /= 'wxy!') error stop 'strings'
  end subroutine

  subroutine sections_of_strings(fixed, assumed, n)
    integer :: n
    character(4) :: fixed(n)
    character(*) :: assumed(n - 1)
    character(2), allocatable :: pairs(:)
    pairs = ['ab', 'cd', 'ef']
    !$omp target map(fixed(2:3), assumed(2:2), pairs(2:3))
    fixed(3) = pairs(3) // assumed(2)(1:2)
    assumed(2)(4:4) = '?'
    pairs(3) = 'zz'
    !$omp end target
    if (fixed(3) /= 'efqr' .or. assumed(2) /= 'qrs?' .or. pairs(3) /= 'zz') error stop 'sections of strings'
  end subroutine

  subroutine polymorphic(objects)
    class(base) :: objects(:)
    !$omp target enter data map(to: objects)
    !$omp target map(present, alloc: objects)
    objects(5)%key = objects(4)%key
    !$omp end target
    !$omp target exit data map(from: objects)
    if (objects(5)%key /= 4) error stop 'polymorphic array'
  end subroutine

  subroutine send(array)
    integer, contiguous :: array(..)
    !$omp target enter data map(to: array)
  end subroutine

  subroutine any_rank()
    integer :: table(5, 4), total
    table = 2
    call send(table)
    !$omp target map(alloc: table) map(from: total)
    total = sum(table)
    !$omp end target
    !$omp target exit data map(release: table)
    if (total /= 40) error stop 'assumed rank'
  end subroutine

  subroutine object_in_no_clause()
    type(grid) :: one
    one = grid(3, [1, 2], 5)
    !$omp target
    one%cells(2) = one%before + one%after
    one%after = 7
    !$omp end target
    if (one%cells(2) /= 8 .or. one%after /= 7) error stop 'an object in no clause'
    !$omp target data map(one%cells)
    !$omp target
    one%cells(1) = 9
    !$omp end target
    !$omp end target data
    if (one%cells(1) /= 9) error stop 'an object that is present in part'
  end subroutine

  subroutine several_elements(from, to)
    integer :: from, to, k
    type(grid), allocatable :: grids(:)
    type(level) :: fine
    allocate(grids(-1:2))
    do k = -1, 2
      grids(k) = grid(k, [k, 0], k)
    end do
    fine%grids = grids
    !$omp target map(to: grids(from)%cells, fine%grids(from)%cells) map(grids(to)%cells, fine%grids(to)%cells)
    grids(to)%cells(2) = grids(from)%cells(1)
    fine%grids(to)%cells(2) = fine%grids(from)%cells(1)
    !$omp end target
    if (grids(to)%cells(2) /= from .or. fine%grids(to)%cells(2) /= from) error stop 'several elements'
    !$omp target data map(grids(0:2))
    !$omp target map(grids(0)%after, grids(2)%after)
    grids(2)%after = grids(0)%after + 2
    !$omp end target
    !$omp end target data
    if (any(grids%after /= [-1, 0, 1, 2]) .or. any(fine%grids%after /= grids%after)) error stop 'their neighbours'
  end subroutine

  subroutine double_linked(i)
    !$omp declare target
    integer :: i
    linked(i) = 2 * linked(i)
  end subroutine

  subroutine link_in_procedure()
    linked = 3
    !$omp target map(linked)
    call double_linked(4)
    !$omp end target
    if (sum(linked) /= 33) error stop 'link'
  end subroutine
end module

program sizes_of_items
  use items
  implicit none
  character(4) :: three(3) = ['abcd', 'efgh', 'ijkl'], two(2) = ['mnop', 'qrst']
  type(longer) :: objects(5)
  objects%key = [1, 2, 3, 4, 5]
  call strings(three, two)
  call sections_of_strings(three, two, 3)
  call polymorphic(objects)
  call any_rank()
  ! Its variable lies where `send` had a descriptor.
  call object_in_no_clause()
  call several_elements(2, -1)
  call link_in_procedure()
end program
