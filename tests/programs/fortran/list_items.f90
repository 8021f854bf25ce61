! Each kind of variable and section reaches the device, and comes back, as OpenMP says.
! FLAGS: -fopenmp-version=52 -fdo-concurrent-to-openmp=device
! ENV[apu]: HSA_XNACK=0
! FINDS: stale-on-host.*'(a|b)'
program list_items
  use iso_c_binding
  use omp_lib
  implicit none
  call device_addresses()
  call common_block_members()
  call scalar_subscripts()
  call gaps()
  call implicit_scalars('N')
  call concurrent_loops()
contains
  subroutine device_addresses()
    real(8), allocatable, target :: x(:)
    real(8), pointer :: p(:, :)
    type(c_ptr) :: of_x, of_p, inside(2)
    allocate(x(-1:48), p(3, 4))
    !$omp target data map(from: x, p)
    of_x = omp_get_mapped_ptr(c_loc(x), omp_get_default_device())
    of_p = omp_get_mapped_ptr(c_loc(p), omp_get_default_device())
    !$omp target data use_device_addr(x, p)
    inside = [c_loc(x), c_loc(p)]
    if (lbound(x, 1) /= -1 .or. size(p) /= 12) error stop 'bounds under use_device_addr'
    !$omp target has_device_addr(x, p)
    x = 2
    x(-1) = 3
    p = 4
    !$omp end target
    !$omp end target data
    call check_assumed_shape(x, of_x)
    !$omp end target data
    if (.not. c_associated(inside(1), of_x) .or. .not. c_associated(inside(2), of_p)) error stop 'use_device_addr'
    if (x(-1) /= 3 .or. any(x(0:) /= 2) .or. any(p /= 4)) error stop 'has_device_addr'
  end subroutine

  subroutine check_assumed_shape(v, on_device)
    real(8), target :: v(:)
    type(c_ptr) :: on_device
    !$omp target data use_device_addr(v)
    if (.not. c_associated(c_loc(v), on_device)) error stop 'use_device_addr of an assumed shape'
    !$omp end target data
  end subroutine

  subroutine common_block_members()
    integer :: steps, cells(4), last, place(2)
    common /grid/ steps, cells, last
    steps = 1; cells = 2; last = 3; place = -1
    !$omp target map(tofrom: cells, place)
    cells(3) = 3 + steps + last
    place(2) = 5
    !$omp end target
    if (steps /= 1 .or. any(cells /= [2, 2, 7, 2]) .or. place(2) /= 5) error stop 'common block'
  end subroutine

  subroutine scalar_subscripts()
    integer, allocatable :: a(:, :, :)
    integer :: b(4, 5, 6), j, k
    allocate(a(4, 0:4, 6))
    a = 0; b = 0; j = 2; k = 3
    !$omp target map(tofrom: a(2:3, j, k), b(2, j, k))
    a(2:3, j, k) = 7
    b(2, j, k) = 9
    !$omp end target
    if (sum(a) /= 14 .or. any(a(2:3, j, k) /= 7) .or. sum(b) /= 9 .or. b(2, j, k) /= 9) error stop 'scalar subscripts'
  end subroutine

  subroutine gaps()
    integer, allocatable, target :: a(:, :, :)
    integer, pointer :: odd(:)
    integer :: b(6, 5), want(6, 5, 4)
    allocate(a(6, 5, 4))
    a = 0; b = 0; want = 0
    odd => a(5:1:-2, 1, 1)
    !$omp target data map(to: a, b)
    !$omp target
    a = 1
    b = 1
    !$omp end target
    call double_inner(a(2:5, 2:4, 2))
    !$omp target update from(a(2:3, :, 2:3), b(6, 2:4), odd)
    !$omp end target data
    want(2:3, :, 2:3) = 1
    want(2:3, 2:4, 2) = 2
    want(1:5:2, 1, 1) = 1
    if (any(a /= want) .or. sum(b) /= 3 .or. any(b(6, 2:4) /= 1)) error stop 'gaps'
  end subroutine

  subroutine double_inner(view)
    integer :: view(:, :)
    !$omp target
    view = 2 * view
    !$omp end target
  end subroutine

  ! A character variable is mapped tofrom, and a number is firstprivate even if it is present.
  subroutine implicit_scalars(literal)
    character :: literal, letter
    character(12) :: word
    complex(8) :: z, seen(1)
    letter = 'a'; word = ''; z = 1
    !$omp target data map(to: z)
    z = (2, 3)
    !$omp target
    letter = literal
    word = 'changed'
    seen(1) = z
    !$omp end target
    !$omp end target data
    if (letter /= 'N' .or. word /= 'changed') error stop 'characters'
    if (seen(1) /= (2, 3)) error stop 'firstprivate'
  end subroutine

  subroutine concurrent_loops()
    real :: speed(200), lowest, offset
    integer :: i, slowest
    do concurrent (i = 1:200)
      offset = abs(i - 77)
      speed(i) = 3 + offset
    end do
    if (any(speed /= [(3 + abs(i - 77), i = 1, 200)])) error stop 'do concurrent'
    lowest = 1000
    slowest = 0
    do concurrent (i = 1:200) reduce(min: lowest)
      lowest = min(lowest, speed(i))
      if (speed(i) == 3) slowest = i
    end do
    if (lowest /= 3 .or. slowest /= 77) error stop 'results of do concurrent'
  end subroutine
end program
