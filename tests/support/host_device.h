// What the kernels use of CUDA, for a host's compiler. `host_device.py` puts their source after it.
//
// A warp's lanes run one after another, from the last to the first. So each finds what the lanes
// above it gave to the same shuffle, which is all that `__shfl_down_sync` reads.

#define __global__
#define __device__ inline
#define rint __builtin_rint
#define fabs __builtin_fabs
#define ceil __builtin_ceil
#define __ffsll __builtin_ffsll
#define __ldg(address) (*(address))

struct Index {
  unsigned x;
};
static thread_local Index threadIdx, blockIdx, gridDim;

template <typename To, typename From> To same_bits(From from) {
  To to = 0;
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}
#define __float_as_uint same_bits<unsigned, float>
#define __float_as_int same_bits<int, float>
#define __uint_as_float same_bits<float, unsigned>

template <typename T, typename Change> T atomically(T *address, Change change) {
  constexpr int order = __ATOMIC_RELAXED;
  T old, changed;
  __atomic_load(address, &old, order);
  do changed = change(old);
  while (!__atomic_compare_exchange(address, &old, &changed, false, order, order));
  return old;
}
template <typename T> T atomicAdd(T *at, T x) { return atomically(at, [=](T y) { return x + y; }); }
template <typename T> T atomicMin(T *at, T x) {
  return atomically(at, [=](T y) { return x < y ? x : y; });
}
template <typename T> T atomicMax(T *at, T x) {
  return atomically(at, [=](T y) { return x > y ? x : y; });
}

static thread_local unsigned long long shuffled[64][32];
static thread_local int shuffles;

template <typename T> T __shfl_down_sync(unsigned, T value, unsigned step) {
  unsigned long long *lanes = shuffled[shuffles++];
  unsigned lane = threadIdx.x % 32;
  lanes[lane] = same_bits<unsigned long long>(value);
  return lane + step < 32 ? same_bits<T>(lanes[lane + step]) : value;
}

// Runs these warps of a grid. False if a lane missed a shuffle, at which a GPU may hang.
template <typename Argument>
bool run_warps(void (*kernel)(Argument), const Argument &argument, int blocks, int block,
               const long long *warps, long long count) {
  gridDim.x = blocks;
  for (long long at = 0; at < count; at++) {
    blockIdx.x = warps[at] * 32 / block;
    for (int lane = 31, expected = 0; lane >= 0; lane--) {
      threadIdx.x = warps[at] * 32 % block + lane, shuffles = 0;
      kernel(argument);
      if (lane < 31 && shuffles != expected) return false;
      expected = shuffles;
    }
  }
  return true;
}
