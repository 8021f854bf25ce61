! Device code uses a procedure and a variable of a module that was compiled on its own.
! SOURCES: physics.f90
! TARGETS: host sm_90 sm_90-ptx gfx90a
! FINDS: stale-on-device.*gravity
program modules
  use physics
  implicit none
  real(8) :: depth(8)
  integer :: i

  gravity = 10
  !$omp target update to(gravity)
  gravity = -1
  !$omp target teams distribute parallel do map(from: depth)
  do i = 1, 8
    depth(i) = fall(real(i, 8))
  end do
  if (any(depth /= [(5d0 * i * i, i = 1, 8)])) error stop "wrong depths"
end program
