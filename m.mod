!mod$ v1 sum:5dc04d1ec10053c5
module m
contains
subroutine work(a,c)
real(8)::a(:)
real(8),value::c
end
subroutine push(a)
real(8)::a(:)
end
subroutine scribble()
end
end
