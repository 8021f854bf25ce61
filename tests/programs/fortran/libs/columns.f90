module columns
contains
  subroutine fill(column, factor)
    !$omp declare target
    integer, intent(out) :: column(:)
    integer, intent(in) :: factor
    integer :: j
    !$omp parallel do
    do j = 1, size(column)
      column(j) = factor * j
    end do
  end subroutine
end module
