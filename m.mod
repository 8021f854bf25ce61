!mod$ v1 sum:2e6b1a88ca462fc5
module m
real(4)::a
real(4)::b(1_8:3_8)
real(4)::c
real(4)::d(1_8:2_8)
real(4),allocatable::e(:)
end
