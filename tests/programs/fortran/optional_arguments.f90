! An absent argument is not mapped, and is absent in a region too.
! FLAGS: -fopenmp-version=52 -fdo-concurrent-to-openmp=device
module optionals
  implicit none
  type pair
    integer :: first, second
  end type
  type list
    integer, allocatable :: items(:)
  end type
contains
  subroutine add_all(sums, scalar, wide, assumed, explicit, held, object, deep)
    integer :: sums(10), i
    integer, optional :: scalar, assumed(0:), explicit(10, 2)
    complex(8), optional :: wide
    integer, allocatable, optional :: held(:)
    type(pair), optional :: object
    type(list), optional :: deep
    sums = 0
    !$omp target data map(to: explicit(:, 2), assumed, object)
    !$omp target teams distribute parallel do map(to: explicit(:, 2))
    do i = 1, 10
      if (present(scalar)) sums(i) = sums(i) + scalar
      if (present(wide)) sums(i) = sums(i) + int(aimag(wide))
      if (present(assumed)) sums(i) = sums(i) + assumed(i - 1)
      if (present(explicit)) sums(i) = sums(i) + explicit(i, 2)
      if (present(held)) sums(i) = sums(i) + held(i)
      if (present(object)) sums(i) = sums(i) + object%second
      if (present(deep)) sums(i) = sums(i) + deep%items(i)
    end do
    !$omp end target data
  end subroutine

  subroutine read_early(seen, scalar)
    integer :: seen
    integer, optional :: scalar
    !$omp target map(from: seen) nowait
    seen = scalar
    !$omp end target
    scalar = -1
    !$omp taskwait
  end subroutine

  subroutine add_concurrently(sums, terms)
    integer :: sums(:), i
    integer, optional :: terms(:)
    do concurrent (i = 1:size(sums))
      sums(i) = 1
      if (present(terms)) sums(i) = terms(i)
    end do
  end subroutine
end module

program optional_arguments
  use optionals
  implicit none
  integer :: sums(10), assumed(10), explicit(10, 2)
  integer, allocatable :: held(:)
  type(list) :: deep
  assumed = 4
  explicit = 8
  held = 4 * assumed
  deep%items = 16 * assumed
  call add_all(sums)
  if (any(sums /= 0)) error stop 'none'
  call add_all(sums, 1, (0d0, 2d0), assumed, explicit, held, pair(0, 32), deep)
  if (any(sums /= 127)) error stop 'all'
  call add_all(sums, assumed=assumed, deep=deep)
  if (any(sums /= 68)) error stop 'some'
  call read_early(sums(1), sums(2))
  if (sums(1) /= 68) error stop 'a deferred region has the value from its start'
  call add_concurrently(sums)
  if (any(sums /= 1)) error stop 'do concurrent without'
  call add_concurrently(sums, assumed)
  if (any(sums /= 4)) error stop 'do concurrent with'
end program
