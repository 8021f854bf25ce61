! Private copies start as their type says, and are combined whatever kind of variable they are of.
module copies
  implicit none
  type counter
    integer :: count = 4
    integer, allocatable :: scratch(:)
  end type
contains
  subroutine default_values()
    type(counter) :: own
    integer :: counts(40), i
    !$omp target teams distribute parallel do private(own)
    do i = 1, 40
      counts(i) = own%count + merge(100, 0, allocated(own%scratch))
    end do
    if (any(counts /= 4)) error stop 'default values'
  end subroutine

  subroutine through_descriptors()
    real(8), allocatable :: held
    real(8), pointer :: aimed
    integer :: i
    allocate(held, aimed, source=1d0)
    ! Whole warps, and then an odd part of one.
    !$omp target teams distribute parallel do reduction(+: held) num_teams(2)
    do i = 1, 1000
      held = held + i
    end do
    !$omp target parallel do reduction(+: aimed) num_threads(77)
    do i = 1, 1000
      aimed = aimed + i
    end do
    if (held /= 500501 .or. aimed /= 500501) error stop 'allocatable and pointer'
  end subroutine

  subroutine in_repeated_simd()
    integer :: rows(4), row, i, j, pass
    !$omp target teams distribute private(row)
    do j = 1, 4
      row = 0
      do pass = 1, 3
        !$omp simd reduction(+: row)
        do i = 1, 70
          row = row + i
        end do
      end do
      rows(j) = row
    end do
    if (any(rows /= 3 * 2485)) error stop 'simd'
  end subroutine

  subroutine of_a_section()
    integer :: bins(6), i
    bins = 1
    !$omp target teams distribute parallel do reduction(+: bins(2:4))
    do i = 1, 99
      bins(2 + mod(i, 3)) = bins(2 + mod(i, 3)) + 1
    end do
    if (any(bins /= [1, 34, 34, 34, 1, 1])) error stop 'section'
  end subroutine

  subroutine beside_an_optional(total, extra)
    integer :: total, terms(2)
    integer, optional :: extra
    terms = 1
    !$omp target firstprivate(terms) map(from: total)
    total = sum(terms)
    if (present(extra)) total = total + extra
    !$omp end target
  end subroutine
end module

program private_copies
  use copies
  implicit none
  integer :: with, without
  call default_values()
  call through_descriptors()
  call in_repeated_simd()
  call of_a_section()
  call beside_an_optional(with, 5)
  call beside_an_optional(without)
  if (with /= 7 .or. without /= 2) error stop 'an optional beside firstprivate'
end program
