! What the host does itself: regions whose `if` is false, and waiting for dependences.
! TARGETS: host
! ENV: OMP_NUM_THREADS=4 KMP_TEAMS_THREAD_LIMIT=8
program host_side
  implicit none
  integer :: k, totals(3)
  call teams_on_host(.false., totals(1))
  !$omp parallel do
  do k = 2, 3
    call teams_on_host(.false., totals(k))
  end do
  if (any(totals /= 4 * 5050)) error stop 'teams on the host'
  call dependences()
contains
  subroutine teams_on_host(offloads, total)
    logical :: offloads
    integer :: total, i
    total = 0
    !$omp target teams distribute parallel do if(offloads) reduction(+: total)
    do i = 1, 100
      total = total + i
    end do
    !$omp target teams distribute if(offloads) reduction(+: total)
    do i = 1, 100
      total = total + i
    end do
    !$omp target teams distribute parallel do if(target: offloads) num_teams(2) reduction(+: total)
    do i = 1, 100
      total = total + i
    end do
    !$omp target teams distribute parallel do if(target: offloads) num_teams(2) schedule(dynamic) reduction(+: total)
    do i = 1, 100
      total = total + i
    end do
  end subroutine

  subroutine dependences()
    integer :: cells(1000), step
    cells = 0
    !$omp target enter data map(to: cells) depend(out: cells) nowait
    do step = 1, 20
      !$omp target depend(inout: cells) nowait
      cells = cells + 1
      !$omp end target
    end do
    !$omp target update from(cells) depend(inout: cells)
    if (any(cells /= 20)) error stop 'update'
    !$omp target depend(inout: cells) nowait
    cells = cells + 1
    !$omp end target
    !$omp target exit data map(from: cells) depend(inout: cells) nowait
    !$omp taskwait
    if (any(cells /= 21)) error stop 'exit data'
  end subroutine
end program
