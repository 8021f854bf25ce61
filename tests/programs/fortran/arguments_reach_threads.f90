! The threads of a procedure's own `parallel` region reach its dummy arguments, also when optimised.
module columns
contains
  subroutine scale(column, factors, total)
    !$omp declare target
    integer(8) :: column(:), factors(:), total, factor
    integer :: i
    factor = factors(2) + 1
    !$omp parallel do reduction(+: total)
    do i = 1, size(column)
      column(i) = column(i) * factor
      total = total + column(i)
    end do
  end subroutine

  subroutine scale_all(n, m)
    integer :: n, m, j
    integer(8) :: table(n, m), totals(m), factors(m), total
    table = 1
    !$omp target
    do j = 1, m
      factors = j
      total = j
      call scale(table(:, j), factors, total)
      totals(j) = total
    end do
    !$omp end target
    if (any(totals /= [(j + n * (j + 1), j = 1, m)])) error stop 'wrong totals'
  end subroutine
end module

program arguments_reach_threads
  use columns
  call scale_all(70, 3)
end program
