! The mathematical intrinsics agree with the host's, in both precisions.
! OPT: O0 O2
program intrinsics
  implicit none
  real(8) :: x, device(10), host(10)
  real(4) :: y, device4(3), host4(3)
  integer :: power

  x = 0.625d0 + command_argument_count()
  y = real(x)
  power = 5 + command_argument_count()
  call evaluate(x, y, power, host, host4)
  !$omp target map(from: device, device4)
  call evaluate(x, y, power, device, device4)
  !$omp end target
  if (.not. all(abs(device - host) < 1d-14)) error stop "wrong double precision"
  if (.not. all(abs(device4 - host4) < 1e-6)) error stop "wrong single precision"

contains
  subroutine evaluate(x, y, power, wide, narrow)
    !$omp declare target
    real(8) :: x, wide(10)
    real(4) :: y, narrow(3)
    integer :: power
    wide(1) = sin(x)
    wide(2) = cos(x)
    wide(3) = exp(x)
    wide(4) = log(x)
    wide(5) = sqrt(x)
    wide(6) = x**x
    wide(7) = x**power
    wide(8) = atan2(x, 2d0)
    wide(9) = tanh(x)
    wide(10) = erf(x)
    narrow(1) = sin(y)
    narrow(2) = exp(y)
    narrow(3) = log10(y)
  end subroutine
end program
