! A region subscripts constants: its procedure's own, and those of another file's module. For
! `ieee_arithmetic`, NVIDIA's build runs a copy of flang, which needs its tools too.
! SOURCES: lattice.f90
! OPT[sm_90]: O0 O2
! FLAGS: -fdo-concurrent-to-openmp=device
program named_constants
  use ieee_arithmetic
  use lattice
  use omp_lib
  implicit none
  real(8), parameter :: weights(3) = [0.25d0, 0.5d0, 0.25d0]
  character(*), parameter :: letters = "abc", names(2) = ["ice", "fog"]
  real(8), allocatable :: sums(:)
  character(3) :: text
  logical :: is_host
  integer :: i

  allocate (sums(3))
  !$omp target teams distribute parallel do
  do i = 1, 3
    sums(i) = weights(i) + directions(2, i - 2) + sum(weights(:i))
  end do
  if (any(sums /= [0.5d0, 1.25d0, 8.25d0])) error stop "wrong weights"

  i = 2
  !$omp target map(from: text, is_host)
  text = letters(i:i) // names(i)(2:3)
  sums(1) = water%masses(i)
  is_host = omp_is_initial_device()
  !$omp end target
  if (text /= "bog" .or. sums(1) /= 16 .or. is_host) error stop "wrong text or component"

  do concurrent (i = 1:3)
    sums(i) = weights(i) * directions(1, i - 2)
  end do
  if (any(sums /= [-0.25d0, 0d0, 0.25d0])) error stop "wrong in do concurrent"
end program
