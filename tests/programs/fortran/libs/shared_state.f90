module shared_state
  implicit none
  !$omp requires unified_shared_memory
  real(8) :: table(100), step
  real(8), allocatable :: extra(:)
  !$omp declare target(table, step, extra)
contains
  subroutine advance(i)
    !$omp declare target
    integer, intent(in) :: i
    table(i) = table(i) + step + extra(i)
  end subroutine
end module
