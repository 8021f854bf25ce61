#!/usr/bin/env bash
# What cannot be made right is refused by file, line and name, and the tools speak Fortran.
# TARGETS: sm_90
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"
fc() { omptarget-fc "${arch[@]}" -fopenmp-version=52 "$@"; }

# refused PATTERN LINE...: the lines follow two of declarations.
refused() {
  printf '%s\n' 'real :: x(9)' 'integer :: i, k' "${@:2}" end >a.f90
  fails_with "^omptarget: .*a.f90:$1" fc -c a.f90
  if grep _FortranA messages || [ -e a.o ]; then false; fi
}
omp='!'\$omp
refused '4: formatted output .*print \*' "$omp target" "print '(f4.1)', x" "$omp end target"
refused '4: .random_number. ' "$omp target" 'call random_number(x)' "$omp end target"
refused '3: .*stride' "$omp target update from(x(1:9:2))"
refused '4: .*copyprivate' "$omp target parallel private(k)" "$omp single" 'k = 1' "$omp end single copyprivate(k)" "$omp end target parallel"
refused '4: .*linear' "$omp target parallel" "$omp do linear(k)" 'do i = 1, 9' 'x(i) = k' 'end do' "$omp end target parallel"
refused '3: .*teams loop.*teams distribute' "$omp target teams loop reduction(+: x)" 'do i = 1, 9' 'x(i) = 1' 'end do'
refused '4: .*internal procedure' "$omp target" 'call inner' "$omp end target" contains 'subroutine inner' 'k = 1' 'end subroutine'
refused '3: .*taskwait' "$omp taskwait depend(in: k)"
refused '7: .*several elements of .t.' 'type pair' 'real :: a, b' 'end type' 'type(pair) :: t(4)' "$omp target update from(t%b)"
refused '7: .*.scale. never gets' end 'module m' 'real :: scale' contains 'subroutine apply(y)' "$omp declare target" 'y = scale' end

printf '%s\n' "$omp target" "$omp teams loop reduction(+: k)" 'do i = 1, 9' 'k = k + 1' 'end do' "$omp end target" end >lost.f90
fc -c lost.f90 2>messages
grep '^omptarget: warning: .*lost.f90:1: .*lost.*map(tofrom: k)' messages

# A device procedure may hold such a statement until a region calls it.
cat >reader.f90 <<'END'
subroutine input(x)
  !$omp declare target
  read *, x
end
END
printf '%s\n' "$omp target" 'call input(x)' "$omp end target" end >caller.f90
fc -c reader.f90
fails_with '^omptarget: .*reader.f90:3: .read. is not supported' fc caller.f90 reader.o

# A module's file does not say what is declared, so its users are judged by the link.
printf '%s\n' 'module settings' 'real :: declared, forgotten' "$omp declare target(declared)" end >settings.f90
uses() {
  printf '%s\n' "$omp target map(x)" 'call apply(x)' "$omp end target" end \
    'subroutine apply(y)' 'use settings' "$omp declare target" "y = $1" end >user.f90
  fc settings.o user.f90
}
fc -c settings.f90
uses declared
fails_with '^omptarget: .*settings::forgotten.*declare target' uses forgotten

cat >flow.f90 <<'END'
module solver
contains
  subroutine step(pressure, density)
    real(8), allocatable :: pressure(:), density(:)
    !$omp target teams distribute parallel do map(to: density)
    do i = 1, 1000
      pressure(i) = pressure(i) + density(i)
    end do
  end subroutine
  subroutine scatter(view)
    real(8) :: view(:)
    !$omp target
    view(1) = 0
    !$omp end target
  end subroutine
end module
use solver
real(8), allocatable :: pressure(:), density(:)
allocate(pressure(1000), density(1000), source=2d0)
do k = 1, 5
  call step(pressure, density)
end do
if (command_argument_count() > 0) call scatter(density(::2))
end
END
fc -O1 flow.f90 reader.o -o flow
omptarget profile "${simulated[@]}" -- ./flow >report 2>&1
cat report
grep -E 'solver::step +.*flow.f90:5' report
grep -F "$omp target data map(to: density)" report
grep -w pressure report
LIBOMPTARGET_INFO=16 on_target ./flow 2>&1 | grep -F 'launching solver::step (line 5)'
fails_with "flow.f90:12:.*'view, which is not contiguous" on_target ./flow scatter

printf '%s\n' 'type mesh' 'real, allocatable :: cells(:)' 'end type' 'type(mesh) :: grid' 'allocate (grid%cells(4))' \
  "$omp target" 'grid%cells(1) = 1' "$omp end target" end >mesh.f90
fc mesh.f90 -o mesh
LIBOMPTARGET_INFO=transfers on_target ./mesh 2>&1 | grep -F 'copying grid%cells from the device'
