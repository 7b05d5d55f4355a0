// Lets a host compiler build irkit's CUDA source. The work-items of a block take turns, each on a stack of its own.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ static

static struct { unsigned x, y, z; } blockIdx, threadIdx;
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
static float from_half(unsigned short x) { return __builtin_bit_cast(_Float16, x); }
static unsigned short to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
static float from_bfloat(unsigned short x) { return __builtin_bit_cast(float, (unsigned)x << 16); }

enum { MOST_ITEMS = 1024, STACK = 1 << 18 };
static ucontext_t scheduler, items[MOST_ITEMS];
static unsigned item, waiting;
static void __syncthreads() { waiting++, swapcontext(&items[item], &scheduler); }

// What every work-item of the wave has given.
template <class T> const T *exchange(T mine) {
  static T given[MOST_ITEMS];
  __syncthreads();
  given[item] = mine;
  __syncthreads();
  return given + item / 32 * 32;
}
template <class T> T __shfl_xor_sync(unsigned, T x, int by) { return exchange(x)[item % 32 ^ by]; }

// mma.sync.aligned.m16n8k16.row.col, with the fragments of the PTX manual's figures.
static void mma(float (*widen)(unsigned short), float &c0, float &c1, float &c2, float &c3,
                unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  struct Fragments { unsigned a[4], b[2]; };
  const Fragments *all = exchange(Fragments{{a0, a1, a2, a3}, {b0, b1}});
  float *totals[] = {&c0, &c1, &c2, &c3};
  for (int n = 0; n < 4; n++)
    for (int k = 0, row = item % 32 / 4 + n / 2 * 8, column = item % 4 * 2 + n % 2; k < 16; k++)
      *totals[n] += widen(all[row % 8 * 4 + k % 8 / 2].a[row / 8 + k / 8 * 2] >> k % 2 * 16) *
                    widen(all[column * 4 + k % 8 / 2].b[k / 8] >> k % 2 * 16);
}

static void (*body)();
static void **parameters;

// Returns 1 unless all the work-items of each block meet at every barrier.
static int launch(const unsigned *sizes, void **given, void (*kernel)(), bool cooperates) {
  static char *stacks = (char *)malloc((size_t)MOST_ITEMS * STACK);
  const unsigned count = sizes[3] * sizes[4] * sizes[5];
  parameters = given;
  for (unsigned block = 0; block < sizes[0] * sizes[1] * sizes[2]; block++) {
    blockIdx = {block % sizes[0], block / sizes[0] % sizes[1], block / sizes[0] / sizes[1]};
    for (unsigned n = 0; cooperates && n < count; n++) {
      getcontext(&items[n]);
      items[n].uc_stack.ss_sp = stacks + (size_t)n * STACK, items[n].uc_stack.ss_size = STACK;
      items[n].uc_link = &scheduler;
      makecontext(&items[n], kernel, 0);
    }
    do {
      for (item = waiting = 0; item < count; item++) {
        threadIdx = {item % sizes[3], item / sizes[3] % sizes[4], item / sizes[3] / sizes[4]};
        cooperates ? (void)swapcontext(&scheduler, &items[item]) : kernel();
      }
      if (waiting && waiting != count) return 1;
    } while (waiting);
  }
  return 0;
}

template <class... A> struct Caller {
  template <class, int... N> struct Numbers { static void call(void (*f)(A...)) { f(*(A *)parameters[N]...); } };
};
template <class... A> void call(void (*f)(A...)) {
  __make_integer_seq<Caller<A...>::template Numbers, int, sizeof...(A)>::call(f);
}
