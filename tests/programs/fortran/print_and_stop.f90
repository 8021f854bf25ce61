! List-directed output from a region looks as it does from the host, and `error stop` ends the program.
! TARGETS: sm_90 gfx90a
! BUNDLE: no
! STDOUT: (?m)^ n is 21 T -9223372036854775807$
! STDOUT: (?m)^ 1\.5 \.1 -100\. 0\. 1\.E\+10 2\.5E-03 \.3333333333333333 1\.E-300 \(1\.,-2\.\)$
! STDOUT: (?m)^ ab 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28\n 29 30$
! FAILS-WITH: ERROR STOP: code 3
program print_and_stop
  implicit none
  integer :: n, i
  n = 20
  !$omp target map(tofrom: n)
  if (n < 0) stop 'negative'
  n = n + 1
  print *, 'n is', n, n > 0, -huge(1_8)
  write (*, *) 1.5, 0.1, -100d0, 0.0, 1e10, 2.5e-3, 1d0 / 3, 1d-300, (1, -2)
  print *, 'a', 'b', [(i, i = 1, 30)]
  !$omp end target
  !$omp target
  if (n == 21) error stop 3
  !$omp end target
end program
