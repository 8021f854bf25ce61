! Allocatable components, also nested ones, are attached on the device and intact on the host.
! ENV[apu]: HSA_XNACK=0
! FINDS: stale-on-host.*'m%heat%values'
program components
  implicit none
  type :: field
    real(8) :: scale
    real(8), allocatable :: values(:)
  end type
  type :: model
    integer :: steps
    type(field) :: heat
  end type
  type(field) :: f
  type(model) :: m
  integer :: i

  f%scale = 3
  allocate (f%values(40), source=2d0)
  !$omp target teams distribute parallel do map(to: f%scale) map(f%values)
  do i = 1, 40
    f%values(i) = f%values(i) * f%scale + i
  end do
  if (f%values(1) /= 7 .or. f%values(40) /= 46) error stop "wrong component"

  allocate (m%heat%values(8), source=1d0)
  !$omp target enter data map(to: m%heat%values)
  !$omp target map(m%heat%values)
  m%heat%values(8) = 5
  !$omp end target
  if (m%heat%values(8) /= 1) error stop "a present component was copied back"
  !$omp target exit data map(from: m%heat%values)
  if (sum(m%heat%values) /= 12) error stop "wrong nested component"
  deallocate (f%values, m%heat%values)
end program
