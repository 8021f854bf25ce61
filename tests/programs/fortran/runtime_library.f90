! Fortran's runtime on a GPU gives what flang's own gives on the host, for the same procedures.
! Optimised, flang would write much of it inline; array_syntax.f90 has that.
! TARGETS: sm_90 gfx90a
! OPT: O0
module uses
  implicit none
  type results
    integer :: count = 0
    real(8) :: values(500) = 0
  end type
  type bag
    integer :: label = 7
    real, allocatable :: items(:)
  end type
contains
  subroutine note(r, values)
    !$omp declare target
    type(results) :: r
    real(8), intent(in) :: values(:)
    r%values(r%count + 1:r%count + size(values)) = values
    r%count = r%count + size(values)
  end subroutine

  subroutine numbers(r, x, n)
    !$omp declare target
    type(results) :: r
    real(8) :: x
    integer :: n
    call note(r, [real(8) :: mod(-3 * x, 2d0), modulo(-3 * x, 2d0), mod(x * 1d40, 7d0), modulo(real(x), -0.75), &
      nint(x), nint(-real(x), 8), floor(-x), ceiling(x), anint(x), x**n, x**(-int(n, 8)), n**n, exponent(x), &
      fraction(x), spacing(x) * 1d15, rrspacing(real(x)), scale(x, n), set_exponent(x, -n), &
      (nearest(x, 1.0) - x) * 1d15, erf(x), gamma(x), log_gamma(x), hypot(x, 2d0), bessel_j1(x), asinh(x), sind(x)])
  end subroutine

  complex(8) function mirrored(z)
    !$omp declare target
    complex(8), value :: z
    mirrored = conjg(z) * 2
  end function

  subroutine complex_numbers(r, x, n)
    !$omp declare target
    type(results) :: r
    real(8) :: x
    integer :: n
    complex(8) :: z, w(14)
    complex :: c
    z = cmplx(x, -0.5d0, 8)
    c = (0.5, 0.25) * n
    w(1:11) = [z / (z + n), exp(z), log(z), sqrt(-z), sin(z), tanh(z), acos(z), z**n, z**(-n), z**z, mirrored(z)]
    w(12) = sum(w(1:11)) + product(w(1:3))
    w(13) = dot_product(w(1:3), w(4:6)) + abs(z)
    w(14) = anint(100 * abs(c / (c + 1) + exp(c) + c**2))
    call note(r, [real(w), aimag(w)])
  end subroutine

  subroutine reductions(r, m)
    !$omp declare target
    type(results) :: r
    real(8) :: m(:, :)
    integer :: k(size(m, 1), size(m, 2))
    k = nint(m)
    call note(r, [real(8) :: sum(m), sum(m, 2), sum(k, mask=k > 2), product(m(1, :)), maxval(m), minval(k, 1), &
      maxval(k, mask=k > 99), maxloc(m), minloc(k, 2, back=.true.), findloc(k, 4), count(k > 0), count(m > 2, 1), &
      merge(1, 0, [any(k < 0), all(m < 9, 2), parity(k > 0)]), iany(k), iparity(k), norm2(m), norm2(m, 1), &
      dot_product(m(:, 1), k(:, 2)), matmul(m, m(1, :)), matmul(k(:, 1), m), matmul(transpose(m), k)])
  end subroutine

  subroutine rearranging(r, m)
    !$omp declare target
    type(results) :: r
    real(8) :: m(:, :)
    integer :: i
    call note(r, [real(8) :: transpose(m), reshape(m, [2, 7], [0d0, 1d0], [2, 1]), cshift(m(:, 1), -1), &
      cshift(m, [1, 2, 3], 2), eoshift(m, 1, 9d0), spread(m(:, 2), 1, 2), pack(m, m > 2), &
      unpack(m(1, :), [.true., .false., .true.], 0d0), transfer(real(m(1:2, 1)), [0]), (m(i, i), i = 1, size(m, 1))])
  end subroutine

  subroutine negate(values, n)
    !$omp declare target
    integer :: n
    real(8) :: values(n)
    values = -values
  end subroutine

  subroutine storage(r, m, n)
    !$omp declare target
    type(results) :: r
    real(8) :: m(:, :), large(40 * n)
    real(8), allocatable :: a(:), b(:)
    real(8), pointer :: p(:)
    type(bag) :: first, second
    integer :: n, status
    large = n
    allocate(a(0:n), source=1d0)
    allocate(a(2), stat=status)
    a = [a, m(:, 2)]
    a(2:) = a(:size(a) - 1)
    call move_alloc(a, b)
    call negate(b(1::2), n)
    allocate(p(n))
    p = b(:n)
    first%items = real(p)
    second = first
    first%items = 0
    call note(r, [real(8) :: sum(large), b, status, merge(1, 0, [allocated(a), associated(p)]), second%items, second%label])
    deallocate(p)
  end subroutine

  subroutine characters(r, n)
    !$omp declare target
    type(results) :: r
    integer :: n
    character(8) :: word
    word = repeat(' ', n - 1) // 'abca'
    call note(r, [real(8) :: len(trim(word)), index(word, 'a', .true.), scan(adjustl(word), 'c'), &
      verify(adjustr(word), ' '), merge(1, 0, word < 'a')])
  end subroutine

  subroutine everything(r, m, x, n)
    !$omp declare target
    type(results) :: r
    real(8) :: m(3, 4), x
    integer :: n
    call numbers(r, x, n)
    call complex_numbers(r, x, n)
    call reductions(r, m)
    call rearranging(r, m)
    call storage(r, m, n)
    call characters(r, n)
  end subroutine
end module

program runtime_library
  use uses
  implicit none
  type(results) :: on_host, on_device
  real(8) :: m(3, 4), x
  integer :: n, i
  m = reshape([3.25d0, -1d0, 4d0, 1.5d0, 5d0, -9d0, 2d0, 6d0, 5d0, 3d0, -5d0, 8d0], [3, 4])
  x = 2.5d0 + command_argument_count()
  n = 3 + command_argument_count()
  call everything(on_host, m, x, n)
  !$omp target map(tofrom: on_device)
  call everything(on_device, m, x, n)
  !$omp end target
  if (on_host%count < 200 .or. on_device%count /= on_host%count) error stop 'count'
  do i = 1, on_host%count
    if (abs(on_device%values(i) - on_host%values(i)) <= 1d-13 * abs(on_host%values(i))) cycle
    print *, 'value', i, 'is', on_device%values(i), 'and not', on_host%values(i)
    n = 0
  end do
  if (n == 0) error stop 'values'
end program
