! The body of tercet_array for each type, in tercet.f90. It finds the address of the first element, and of its
! neighbour along each axis.
    type(tercet_array) :: d
    type(c_ptr) :: at(0:4)
    integer(c_int64_t) :: l(rank(a)), n(rank(a))

    at = c_null_ptr
    l = lbound(a, kind=c_int64_t)
    n = min(l + 1, ubound(a, kind=c_int64_t))
    if (size(a, kind=c_int64_t) > 0) then
      select rank (a)
      rank (1)
        at(0:1) = [c_loc(a(l(1))), c_loc(a(n(1)))]
      rank (2)
        at(0:2) = [c_loc(a(l(1), l(2))), c_loc(a(n(1), l(2))), c_loc(a(l(1), n(2)))]
      rank (3)
        at(0:1) = [c_loc(a(l(1), l(2), l(3))), c_loc(a(n(1), l(2), l(3)))]
        at(2:3) = [c_loc(a(l(1), n(2), l(3))), c_loc(a(l(1), l(2), n(3)))]
      rank (4)
        at(0) = c_loc(a(l(1), l(2), l(3), l(4)))
        at(1:2) = [c_loc(a(n(1), l(2), l(3), l(4))), c_loc(a(l(1), n(2), l(3), l(4)))]
        at(3:4) = [c_loc(a(l(1), l(2), n(3), l(4))), c_loc(a(l(1), l(2), l(3), n(4)))]
      rank default
        if (is_contiguous(a)) at(0) = c_loc(a)
      end select
    end if
    d = described(at, dtype, storage_size(a) / 8, shape(a, c_int64_t))
