module lattice
  implicit none
  type :: species
    real :: masses(2)
  end type
  integer, parameter :: directions(2, -1:1) = reshape([-1, 0, 0, 0, 1, 7], [2, 3])
  type(species), parameter :: water = species([1.0, 16.0])
end module
