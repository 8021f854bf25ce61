! One mistake for each argument, marked as in wrong_clauses.c, and a correct program.
module grid
  implicit none
  real(8), allocatable :: field(:, :)
  real(8) :: gain = 1
  !$omp declare target(gain)
end module

program mistakes
  use grid
  implicit none
  character(32) :: scenario
  real(8) :: level(100), total
  integer :: i
  call get_command_argument(1, scenario)
  allocate (field(10, 10))
  field = 0
  level = 5
  total = 0

  select case (scenario)
  case ('not_sent')
    !$omp target data map(to: level)
    level(18) = 2 ! not_sent 2
    !$omp target map(total)
    total = 2 * level(18) ! not_sent 1
    !$omp end target
    !$omp end target data
  case ('global_not_sent')
    gain = 3 ! global_not_sent 2
    !$omp target map(total)
    total = 2 * gain ! global_not_sent 1
    !$omp end target
  case ('from_for_tofrom')
    !$omp target teams distribute parallel do map(from: level) ! from_for_tofrom 2
    do i = 1, 100
      level(i) = max(level(i), 1d0) ! from_for_tofrom 1
    end do
  case ('not_fetched')
    !$omp target enter data map(to: field)
    !$omp target ! not_fetched 2 on the host device
    field(4, 2) = 1 ! not_fetched 2
    !$omp end target
    print *, field(:, 2) ! not_fetched 1
  case ('no_reduction')
    !$omp target teams distribute
    do i = 1, 1
      total = total + i ! no_reduction 2
    end do
    level = total ! no_reduction 1
    stop
  case ('correct')
    !$omp target
    total = 2
    !$omp end target
    !$omp target
    total = 3
    !$omp end target
    !$omp target data map(field) map(alloc: level)
    !$omp target teams distribute parallel do
    do i = 1, 10
      level(i) = i
      field(i, 3) = level(i) * gain
    end do
    total = sum(field(:, 2)) + sum(field, mask=spread([(i /= 3, i=1, 10)], 1, 10))
    !$omp target update from(field)
    total = sum(field)
    level = 5
    total = total + sum(level)
    !$omp end target data
  end select
  print *, total
end program
