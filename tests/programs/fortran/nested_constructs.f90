! Constructs inside each other run as often, and wait for each other, as OpenMP says.
! OPT[gpu]: O0 O2
! SOURCES: columns.f90
! FLAGS: -fopenmp-version=52
program nested_constructs
  use omp_lib
  use columns
  implicit none
  call parallel_region()
  call loops_end_with_barriers()
  call statements_run_once()
  call inner_reductions()
  call array_reductions()
  call exclusion_and_order()
  call schedules()
  call sections_and_tasks()
  call parallel_in_another_file()
contains
  subroutine parallel_region()
    integer :: arrived, threads
    arrived = 0
    !$omp target parallel num_threads(8) map(tofrom: arrived) map(from: threads)
    !$omp atomic update
    arrived = arrived + 1
    if (omp_get_thread_num() == 0) threads = omp_get_num_threads()
    !$omp end target parallel
    if (arrived /= 8 .or. threads /= 8) error stop 'parallel region'
  end subroutine

  subroutine loops_end_with_barriers()
    integer :: a(150), b(150), j, total
    a = 0
    !$omp target parallel map(tofrom: a) map(from: b, total)
    !$omp do
    do j = 1, 150
      a(j) = 1
    end do
    !$omp do
    do j = 1, 150
      b(j) = 2 * a(151 - j)
    end do
    !$omp workshare
    a = b(150:1:-1) + 1
    total = sum(a)
    !$omp end workshare
    !$omp end target parallel
    if (any(b /= 2) .or. total /= 450) error stop 'barriers'
  end subroutine

  subroutine statements_run_once()
    integer :: visits(5), a(50, 4), b(50, 4), i, j, step, offset(2)
    offset = [9, 0]
    visits = 0
    !$omp target teams distribute map(tofrom: visits) map(from: a)
    do i = 1, 4
      visits(i) = visits(i) + 1
      !$omp parallel do
      do j = 1, 50
        a(j, i) = j
      end do
    end do
    !$omp target teams distribute private(step) firstprivate(offset) map(tofrom: a) map(from: b)
    do i = 1, 4
      step = i + offset(2)
      !$omp parallel do
      do j = 1, 50
        a(j, i) = a(j, i) + step
      end do
      !$omp parallel do
      do j = 1, 50
        b(j, i) = 2 * a(51 - j, i)
      end do
    end do
    !$omp target map(tofrom: visits, a)
    visits(5) = visits(5) + 1
    !$omp parallel do
    do j = 1, 50
      a(j, 1) = visits(5)
    end do
    !$omp end target
    if (any(visits /= 1) .or. any(a(:, 1) /= 1)) error stop 'statements'
    if (any(b /= reshape([((2 * (51 - j + i), j = 1, 50), i = 1, 4)], [50, 4]))) error stop 'two loops'
  end subroutine

  subroutine inner_reductions()
    integer :: by_do(6), by_loop(6), row, i, j
    !$omp target teams distribute private(row) map(from: by_do)
    do i = 1, 6
      row = 0
      !$omp parallel do reduction(+: row)
      do j = 1, 100
        row = row + i * j
      end do
      by_do(i) = row
    end do
    !$omp target teams loop private(row) map(from: by_loop)
    do i = 1, 6
      row = 0
      !$omp loop reduction(+: row)
      do j = 1, 100
        row = row + i * j
      end do
      by_loop(i) = row
    end do
    if (any(by_do /= [(5050 * i, i = 1, 6)]) .or. any(by_loop /= by_do)) error stop 'inner reductions'
  end subroutine

  subroutine array_reductions()
    integer :: bins(3), i
    real(8) :: highest(2)
    bins = 1
    highest = 0
    !$omp target teams distribute parallel do reduction(+: bins) reduction(max: highest)
    do i = 1, 300
      bins(1 + mod(i, 3)) = bins(1 + mod(i, 3)) + 1
      highest(1 + mod(i, 2)) = max(highest(1 + mod(i, 2)), dble(i))
    end do
    if (any(bins /= 101) .or. any(highest /= [300, 299])) error stop 'array reductions'
  end subroutine

  subroutine exclusion_and_order()
    complex(8) :: cell(2)
    integer :: tickets(100), entered, next, history, i
    cell = 0
    entered = 0
    !$omp target teams distribute parallel do map(tofrom: cell, entered)
    do i = 1, 100
      !$omp atomic update
      cell(1 + mod(i, 2)) = cell(1 + mod(i, 2)) + (1d0, -2d0)
      !$omp critical
      entered = entered + 1
      !$omp end critical
    end do
    if (any(cell /= (50d0, -100d0)) .or. entered /= 100) error stop 'exclusion'

    ! The counter is not mapped, so the region has one copy, which its threads share.
    next = 0
    !$omp target parallel do map(from: tickets)
    do i = 1, 100
      !$omp atomic capture
      next = next + 1
      tickets(i) = next
      !$omp end atomic
    end do
    if (sum(tickets) /= 5050 .or. next /= 0) error stop 'shared scalar'

    history = 0
    !$omp target parallel do ordered map(tofrom: history)
    do i = 1, 9
      !$omp ordered
      history = 10 * history + i
      !$omp end ordered
    end do
    if (history /= 123456789) error stop 'order'
  end subroutine

  subroutine schedules()
    integer :: threads(8), blocks(8), teams(8), chunk, i
    chunk = 3 + command_argument_count()
    !$omp target parallel num_threads(2) map(from: threads, blocks)
    !$omp do schedule(static, chunk)
    do i = 1, 8
      threads(i) = omp_get_thread_num()
    end do
    !$omp do schedule(static)
    do i = 1, 8
      blocks(i) = omp_get_thread_num()
    end do
    !$omp end target parallel
    !$omp target teams distribute parallel do num_teams(2) dist_schedule(static, 3) map(from: teams)
    do i = 1, 8
      teams(i) = omp_get_team_num()
    end do
    if (any(threads /= [0, 0, 0, 1, 1, 1, 0, 0]) .or. any(teams /= threads)) error stop 'chunks'
    if (any(blocks /= [0, 0, 0, 0, 1, 1, 1, 1])) error stop 'blocks'
  end subroutine

  subroutine sections_and_tasks()
    integer :: done(6), total, i
    total = 1
    !$omp target parallel map(tofrom: total) map(from: done)
    !$omp sections reduction(+: total)
    total = total + 10
    !$omp section
    total = total + 100
    !$omp end sections
    !$omp single
    do i = 1, 3
      !$omp task firstprivate(i) shared(done, total)
      done(i) = total + i
      !$omp end task
    end do
    !$omp taskloop shared(done, total)
    do i = 4, 6
      done(i) = total + i
    end do
    !$omp end single
    !$omp end target parallel
    if (any(done /= [(111 + i, i = 1, 6)])) error stop 'sections and tasks'
  end subroutine

  subroutine parallel_in_another_file()
    integer :: sums(4), column(40), i
    !$omp target teams distribute private(column) map(from: sums)
    do i = 1, 4
      call fill(column, i)
      sums(i) = sum(column)
    end do
    if (any(sums /= [(820 * i, i = 1, 4)])) error stop 'another file'
  end subroutine
end program
