/* Functions of complex numbers, for <complex.h> and for Fortran. Single precision goes through
   double. The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions". */

#define __Z double _Complex
#define __DEFINE static __inline__ __attribute__((nothrow, unused))

__DEFINE __Z __omptarget_complex(double __x, double __y) {
  __Z __z;
  __real__ __z = __x;
  __imag__ __z = __y;
  return __z;
}

__DEFINE __Z __omptarget_times_i(__Z __z) {
  return __omptarget_complex(-__imag__ __z, __real__ __z);
}
__DEFINE __Z __omptarget_over_i(__Z __z) {
  return __omptarget_complex(__imag__ __z, -__real__ __z);
}

/* Zero times anything is zero here, so that a real argument gives a real result. */
__DEFINE double __omptarget_scaled(double __size, double __factor) {
  return __factor == 0 ? __builtin_copysign(1, __size) * __factor : __size * __factor;
}

#pragma omp begin declare variant match(device = {kind(gpu)})

__DEFINE double cabs(__Z __z) { return hypot(__real__ __z, __imag__ __z); }
__DEFINE double carg(__Z __z) { return atan2(__imag__ __z, __real__ __z); }

__DEFINE __Z cproj(__Z __z) {
  if (__builtin_isinf(__real__ __z) || __builtin_isinf(__imag__ __z))
    return __omptarget_complex(__builtin_inf(), __builtin_copysign(0, __imag__ __z));
  return __z;
}

__DEFINE __Z cexp(__Z __z) {
  double __size = exp(__real__ __z);
  return __omptarget_complex(__size * cos(__imag__ __z),
                             __omptarget_scaled(__size, sin(__imag__ __z)));
}

__DEFINE __Z clog(__Z __z) {
  double __x = __builtin_fabs(__real__ __z), __y = __builtin_fabs(__imag__ __z);
  double __large = __x > __y ? __x : __y, __small = __x > __y ? __y : __x;
  /* Near the unit circle, the modulus has lost the digits that matter. */
  if (__large > 0.5 && __large < 2)
    return __omptarget_complex(log1p((__large - 1) * (__large + 1) + __small * __small) / 2,
                               carg(__z));
  return __omptarget_complex(log(cabs(__z)), carg(__z));
}

__DEFINE __Z csqrt(__Z __z) {
  double __x = __real__ __z, __y = __imag__ __z, __large, __small;
  double __scale = __builtin_fabs(__x) > 1 || __builtin_fabs(__y) > 1 ? 0.25 : 4;
  if (__builtin_isinf(__y) || (__x == 0 && __y == 0))
    return __omptarget_complex(__builtin_fabs(__y), __y);
  __large = sqrt((__builtin_fabs(__x * __scale) + cabs(__z * __scale)) / 2) / sqrt(__scale);
  __small = __builtin_fabs(__y) / (2 * __large);
  return __omptarget_complex(__x < 0 ? __small : __large,
                             __builtin_copysign(__x < 0 ? __large : __small, __y));
}

__DEFINE __Z cpow(__Z __base, __Z __power) {
  return __power == 0                          ? __omptarget_complex(1, 0)
         : __base == 0 && __real__ __power > 0 ? __omptarget_complex(0, 0)
                                               : cexp(__power * clog(__base));
}

__DEFINE __Z csinh(__Z __z) {
  double __x = __real__ __z, __y = __imag__ __z;
  return __omptarget_complex(sinh(__x) * cos(__y), __omptarget_scaled(cosh(__x), sin(__y)));
}

__DEFINE __Z ccosh(__Z __z) {
  double __x = __real__ __z, __y = __imag__ __z;
  return __omptarget_complex(cosh(__x) * cos(__y), __omptarget_scaled(sinh(__x), sin(__y)));
}

__DEFINE __Z ctanh(__Z __z) {
  double __x = __real__ __z, __sine = sin(__imag__ __z), __cosine = cos(__imag__ __z), __divisor;
  /* From here on the real part rounds to one, and the squares would soon overflow. */
  if (__builtin_fabs(__x) > 20)
    return __omptarget_complex(__builtin_copysign(1, __x),
                               4 * __sine * __cosine * exp(-2 * __builtin_fabs(__x)));
  __divisor = sinh(__x) * sinh(__x) + __cosine * __cosine;
  return __omptarget_complex(sinh(__x) * cosh(__x) / __divisor, __sine * __cosine / __divisor);
}

__DEFINE __Z casin(__Z __z) {
  __Z __m = csqrt(__omptarget_complex(1 - __real__ __z, -__imag__ __z)), __p = csqrt(1.0 + __z);
  return __omptarget_complex(
      atan2(__real__ __z, __real__ __m * __real__ __p - __imag__ __m * __imag__ __p),
      asinh(__real__ __m * __imag__ __p - __imag__ __m * __real__ __p));
}

__DEFINE __Z cacos(__Z __z) {
  __Z __m = csqrt(__omptarget_complex(1 - __real__ __z, -__imag__ __z)), __p = csqrt(1.0 + __z);
  return __omptarget_complex(2 * atan2(__real__ __m, __real__ __p),
                             asinh(__real__ __p * __imag__ __m - __imag__ __p * __real__ __m));
}

__DEFINE __Z cacosh(__Z __z) {
  __Z __m = csqrt(__z - 1.0), __p = csqrt(__z + 1.0);
  return __omptarget_complex(asinh(__real__ __m * __real__ __p + __imag__ __m * __imag__ __p),
                             2 * atan2(__imag__ __m, __real__ __p));
}

__DEFINE __Z catanh(__Z __z) {
  double __x = __builtin_fabs(__real__ __z), __y = __imag__ __z, __distance = hypot(1 - __x, __y);
  return __omptarget_complex(
      __builtin_copysign(log1p(__x / __distance * 4 / __distance) / 4, __real__ __z),
      atan2(2 * __y, (1 - __x) * (1 + __x) - __y * __y) / 2);
}

__DEFINE __Z csin(__Z __z) { return __omptarget_over_i(csinh(__omptarget_times_i(__z))); }
__DEFINE __Z ccos(__Z __z) { return ccosh(__omptarget_times_i(__z)); }
__DEFINE __Z ctan(__Z __z) { return __omptarget_over_i(ctanh(__omptarget_times_i(__z))); }
__DEFINE __Z casinh(__Z __z) { return __omptarget_over_i(casin(__omptarget_times_i(__z))); }
__DEFINE __Z catan(__Z __z) { return __omptarget_over_i(catanh(__omptarget_times_i(__z))); }

__DEFINE float cabsf(float _Complex __z) { return hypotf(__real__ __z, __imag__ __z); }
__DEFINE float cargf(float _Complex __z) { return atan2f(__imag__ __z, __real__ __z); }
__DEFINE float _Complex cpowf(float _Complex __base, float _Complex __power) {
  return (float _Complex)cpow(__base, __power);
}

#define __DEFINE_SINGLE(__name)                                                                    \
  __DEFINE float _Complex __name##f(float _Complex __z) { return (float _Complex)__name(__z); }
__DEFINE_SINGLE(cproj)
__DEFINE_SINGLE(cexp)
__DEFINE_SINGLE(clog)
__DEFINE_SINGLE(csqrt)
__DEFINE_SINGLE(csinh)
__DEFINE_SINGLE(ccosh)
__DEFINE_SINGLE(ctanh)
__DEFINE_SINGLE(casin)
__DEFINE_SINGLE(cacos)
__DEFINE_SINGLE(cacosh)
__DEFINE_SINGLE(catanh)
__DEFINE_SINGLE(csin)
__DEFINE_SINGLE(ccos)
__DEFINE_SINGLE(ctan)
__DEFINE_SINGLE(casinh)
__DEFINE_SINGLE(catan)

#pragma omp end declare variant

#undef __DEFINE_SINGLE
#undef __DEFINE
#undef __Z
