! Under unified shared memory, regions and procedures of any file use the host's module variables.
! SOURCES: shared_state.f90
! ENV[gfx90a]: HSA_XNACK=1
! BUNDLE: no
module own_state
  implicit none
  !$omp requires unified_shared_memory
  real(8) :: offsets(100)
  real(8), allocatable :: scales(:)
  !$omp declare target(offsets, scales)
contains
  subroutine shift(i)
    use shared_state
    !$omp declare target
    integer, intent(in) :: i
    table(i) = table(i) + step + offsets(i) * scales(i)
  end subroutine
end module

program unified_shared_memory
  use omp_lib
  use own_state
  use shared_state
  implicit none
  integer :: i, round

  do round = 1, 2
    allocate (extra(100), source=10d0)
    allocate (scales(100), source=2d0)
    table = round
    step = 100 * round
    offsets = 1000
    !$omp target teams distribute parallel do
    do i = 1, 100
      if (.not. omp_is_initial_device()) offsets(i) = offsets(i) + scales(i) * 500
      call advance(i)
      call shift(i)
    end do
    if (any(table /= 201 * round + 4010)) error stop "a module variable is not the host's"
    deallocate (extra, scales)
  end do
end program
