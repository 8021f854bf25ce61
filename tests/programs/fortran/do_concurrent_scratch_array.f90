! Iterations that would share a temporary array are refused. Those that only look so are not.
! TARGETS: host
! OPT: O2
! FLAGS: -fdo-concurrent-to-openmp=device
! BUILD-FAILS-WITH: scratch_array.f90:21: every iteration .* 'scratch'.* Add `local\(scratch\)`
program temporaries
  implicit none
  integer :: a(3, 10), first(2), scratch(3), i, j, k
  do concurrent (i = 1:10)
    k = 11 - i
    do j = 1, 3
      a(j, k) = j
    end do
    if (i == 1) first(1) = 5
  end do
  do concurrent (i = 1:10)
    a(:, i) = 2
  end do
  do concurrent (i = 1:10)
    do j = 1, 3
      scratch(j) = i + j
    end do
    a(1, i) = scratch(3)
  end do
end program
