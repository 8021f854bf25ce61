! A polymorphic array whose elements a mapper would misplace stops the program.
! TARGETS: host
! BUNDLE: no
! FAILS-WITH: extended_elements.f90:\d+: a polymorphic array .* of an extended type
program extended_elements
  implicit none
  type :: base
    real, allocatable :: values(:)
  end type
  type, extends(base) :: extended
    real(8) :: more(5)
  end type
  class(base), allocatable :: elements(:)

  allocate (extended :: elements(3))
  !$omp target enter data map(to: elements)
end program
