// Integer, floating-point, vector and atomic operations give the host's results bit for bit, on
// edge cases and seeded values, both per thread and uniformly across a team.
// TARGETS: gfx90a gfx942
// OPT: O0 O2
// OPT[gfx942]: O2
// FLAGS: -ffp-contract=off
// FLAGS[x86_64]: -Xarch_host -fexcess-precision=16
#include "check.h"
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>

constexpr int inputs = 192, mostResults = 48;

template <class T> static T *integers(T a, T b, T c, T *out) {
  using U = std::make_unsigned_t<T>;
  constexpr int bits = 8 * sizeof(T);
  const int shift = U(b) % bits;
  const T divisor = b == 0 || b == T(-1) ? 3 : b;
  T spare;
  const T results[] = {
      T(uint64_t(a) + b), T(uint64_t(a) - b), T(uint64_t(a) * b), T(uint64_t(a) * b + c),
      T(a / divisor), T(a % divisor), T(a / 7), T(a >> shift), T(U(a) << shift),
      T(U(a) << shift | U(a) >> (bits - shift) % bits), T((a & b) | (~a & c)), T(~(a ^ b)),
      T((uint64_t(a) << 3) + b), T(U(a) >> 3 & 15), T(int8_t(a >> 4)), a < b ? a : b,
      a > b ? a : b, a < 3 ? T(3) : a > 100 ? T(100) : a, T(a > b ? U(a) - U(b) : U(b) - U(a)),
      T((a < b) + 2 * (a <= c) + 4 * (a == b) + 8 * (b != c)), T(__builtin_popcountg(U(a))),
      T(__builtin_clzg(U(a), bits)), T(__builtin_ctzg(U(a), bits)),
      T(__builtin_bswap64(a) >> (64 - bits)), __builtin_elementwise_bitreverse(a),
      __builtin_elementwise_add_sat(a, b), __builtin_elementwise_sub_sat(a, b),
      T(__builtin_add_overflow(a, b, &spare)), T(__builtin_mul_overflow(a, b, &spare)),
      T((unsigned __int128)a * b >> bits), T(U(float(U(a) >> 2))), T(double(a / 2))};
  for (T result : results)
    *out++ = result;
  return out;
}

template <class T> static T *floats(T a, T b, T c, T *out) {
  const bool small = a > -30000 && a < 30000;
  const T results[] = {
      T(a + b), T(a - b), T(a * b), T(a / b), T(-a * __builtin_elementwise_abs(b)), T(a * 2),
      T(__builtin_elementwise_copysign(a, b)), __builtin_elementwise_sqrt(a),
      __builtin_elementwise_floor(a), __builtin_elementwise_ceil(a),
      __builtin_elementwise_trunc(a), __builtin_elementwise_rint(a), a < b ? a : c,
      T((a < b) + 2 * (a >= c) + 4 * (a == b) + 8 * !(b > c)), T(small ? int(a) : 0),
      T(small ? int64_t(a) : 0), T(float(a)), T(double(a) * double(b)),
      T(__builtin_fpclassify(1, 2, 3, 4, 5, a))};
  for (T result : results)
    *out++ = result;
  return out;
}

// Short vectors become packed and sub-word instructions, and a variable index a register index.
template <class T> static T *vectors(T a, T b, T c, T *out) {
  typedef T Four __attribute__((ext_vector_type(4)));
  typedef T Sixteen __attribute__((ext_vector_type(16)));
  Four x = {a, b, c, a}, y = {c, c, b, T(2)};
  Four z = (x + y.yxwz) * x.wwyx - y;
  Sixteen many = x.xyzwyzwxzwxywxyz;
  int index = (a < b) + 2 * (b < c) + 4 * (a < c) + 8 * (a < 1);
  many[index] = z.y;
  for (T result : {T(z.x), T(z.y), T(z.z), T(z.w), T(many[15 - index]), T(many[3])})
    *out++ = result;
  return out;
}

template <class T> static void compute(const T *in, int i, T *out) {
  const T a = in[i], b = in[(5 * i + 1) % inputs], c = in[(11 * i + 7) % inputs];
  if constexpr (std::is_integral_v<T>)
    out = integers(a, b, c, out);
  else
    out = floats(a, b, c, out);
  if constexpr (!std::is_integral_v<T> || std::is_unsigned_v<T>)
    vectors(a, b, c, out);
}

template <class T> static void compare(const char *type, std::initializer_list<T> edges) {
  std::mt19937_64 random(1);
  T in[inputs];
  for (T &value : in) {
    uint64_t bits = random() >> (std::is_integral_v<T> ? random() % 64 : 0);
    std::memcpy(&value, &bits, sizeof value);
    if (random() % 2)
      value = random() % 2 ? edges.begin()[random() % edges.size()] : T(int(bits % 999) - 499) / T(8);
  }
  T divergent[inputs][mostResults] = {}, uniform[inputs][mostResults] = {};
#pragma omp target teams distribute parallel for map(to : in)
  for (int i = 0; i < inputs; i++)
    compute(in, i, divergent[i]);
#pragma omp target teams distribute thread_limit(1) map(to : in)
  for (int i = 0; i < inputs; i++)
    compute(in, i, uniform[i]);

  for (int i = 0; i < inputs; i++) {
    T wanted[mostResults] = {};
    compute(in, i, wanted);
    for (int k = 0; k < mostResults; k++)
      for (T got : {divergent[i][k], uniform[i][k]})
        if (std::memcmp(&got, &wanted[k], sizeof got) && (got == got || wanted[k] == wanted[k])) {
          fprintf(stderr, "%s: result %d for input %d is %a, not %a\n", type, k, i, double(got),
                  double(wanted[k]));
          exit(1);
        }
  }
}

template <class T> static void compareIntegers(const char *type) {
  using Limits = std::numeric_limits<T>;
  compare<T>(type, {0, 1, T(-1), Limits::min(), Limits::max(), T(Limits::max() / 2 + 1)});
}

template <class T> static void compareFloats(const char *type, T tiny) {
  compare<T>(type, {0, -T(0), 1, T(-0.5), T(2.5), tiny, T(__builtin_inf()), T(__builtin_nan(""))});
}

template <class T> static void update(T *cells, T value) {
  __atomic_fetch_add(&cells[0], value, __ATOMIC_RELAXED);
  __atomic_fetch_sub(&cells[1], value, __ATOMIC_RELAXED);
  __atomic_fetch_min(&cells[2], value, __ATOMIC_RELAXED);
  __atomic_fetch_max(&cells[3], value, __ATOMIC_RELAXED);
  if constexpr (std::is_integral_v<T>) {
    __atomic_fetch_and(&cells[4], value | 0x55, __ATOMIC_RELAXED);
    __atomic_fetch_or(&cells[5], value & 0x33, __ATOMIC_RELAXED);
    __atomic_fetch_xor(&cells[6], value, __ATOMIC_RELAXED);
  }
}

// Once in global memory, and once in a team's shared memory.
template <class T> static void compareAtomics() {
  T wanted[7] = {1, 2, 3, 4, 127, 0, 7}, global[7], shared[7];
  for (int k = 0; k < 7; k++)
    global[k] = shared[k] = wanted[k];
#pragma omp target teams num_teams(1) map(global, shared)
  {
    T cells[7];
    for (int k = 0; k < 7; k++)
      cells[k] = shared[k];
#pragma omp parallel for
    for (int i = 0; i < 200; i++)
      update<T>(global, 37 * i - 900), update<T>(cells, 37 * i - 900);
    for (int k = 0; k < 7; k++)
      shared[k] = cells[k];
  }
  for (int i = 0; i < 200; i++)
    update<T>(wanted, 37 * i - 900);
  for (int k = 0; k < 7; k++)
    CHECK(global[k] == wanted[k] && shared[k] == wanted[k]);
}

int main() {
  need_separate_memory();
  compareIntegers<int8_t>("int8_t");
  compareIntegers<uint8_t>("uint8_t");
  compareIntegers<int16_t>("int16_t");
  compareIntegers<uint16_t>("uint16_t");
  compareIntegers<int32_t>("int32_t");
  compareIntegers<uint32_t>("uint32_t");
  compareIntegers<int64_t>("int64_t");
  compareIntegers<uint64_t>("uint64_t");
  compareFloats<_Float16>("_Float16", 1e-7);
  compareFloats<float>("float", 1e-41);
  compareFloats<double>("double", 1e-310);
  compareAtomics<int16_t>();
  compareAtomics<int32_t>();
  compareAtomics<uint64_t>();
  compareAtomics<float>();
  compareAtomics<double>();
}
