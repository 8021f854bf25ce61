module physics
  implicit none
  real(8) :: gravity = 1
  !$omp declare target(gravity)
contains
  real(8) function fall(time)
    !$omp declare target
    real(8), intent(in) :: time
    fall = gravity * time**2 / 2
  end function
end module
