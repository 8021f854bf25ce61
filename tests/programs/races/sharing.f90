! As sharing.c, for what flang makes of the same constructs.
program sharing
  use omp_lib
  implicit none
  integer, parameter :: n = 512, bin_count = 8
  character(32) :: chosen

  call get_command_argument(1, chosen)
  if (chosen == '' .or. chosen == 'histogram') call histogram
  if (chosen == '' .or. chosen == 'any_writer_wins') call any_writer_wins
  if (chosen == '' .or. chosen == 'dot') call dot
  if (chosen == '' .or. chosen == 'temporary') call temporary
  if (chosen == '' .or. chosen == 'mirror') call mirror
contains
  subroutine histogram
    integer :: bins(bin_count), i
    bins = 0
    !$omp target teams distribute parallel do map(bins)
    do i = 1, n
      !$omp atomic
      bins(1 + mod(i, bin_count)) = bins(1 + mod(i, bin_count)) + 1
    end do
    if (any(bins /= n / bin_count)) error stop 'histogram'
  end subroutine

  subroutine any_writer_wins
    integer :: winner, i
    winner = 0
    !$omp target teams distribute parallel do map(winner)
    do i = 1, n
      !$omp atomic write
      winner = i
    end do
    if (winner == 0) error stop 'any_writer_wins'
  end subroutine

  subroutine dot
    real(8) :: x(n), total
    integer :: i
    x = [(i, i = 1, n)]
    total = 0
    !$omp target teams distribute parallel do map(x, total) reduction(+: total)
    do i = 1, n
      total = total + 2 * x(i)
    end do
    if (total /= n * (n + 1)) error stop 'dot'
  end subroutine

  subroutine temporary
    integer :: values(n), scratch, i
    !$omp target teams distribute parallel do map(values, scratch) private(scratch)
    do i = 1, n
      scratch = i * i
      values(i) = scratch
      values(i) = values(i) + scratch
    end do
    if (any(values /= [(2 * i * i, i = 1, n)])) error stop 'temporary'
  end subroutine

  subroutine mirror
    integer :: tile(0:1023), sums(0:1023)
    tile = 0
    sums = 0
    !$omp target parallel map(tile, sums)
    tile(omp_get_thread_num()) = omp_get_thread_num() + 1
    !$omp barrier
    sums(omp_get_thread_num()) = tile(omp_get_num_threads() - 1 - omp_get_thread_num()) &
                                 + omp_get_thread_num() - omp_get_num_threads() + 1
    !$omp end target parallel
    if (any(sums(0:63) /= 1) .or. any(sums < 0)) error stop 'mirror'
  end subroutine
end program
