// Work for the loop and vector passes, whose results depend on the order of use lists.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
#define N 24

static int a[N][N], b[N][N], c[N][N];

APART static void multiply(int n) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j)
      for (int k = 0; k < n; ++k)
        c[i][j] += a[i][k] * b[k][j];
}

APART static int sieve(int n, int verbose) {
  char *composite = calloc(n, 1);
  int primes = 0;
  for (int i = 2; i < n; ++i) {
    if (verbose)
      putchar('.');
    if (!composite[i] && ++primes)
      for (int j = 2 * i; j < n; j += i)
        composite[j] = 1;
  }
  free(composite);
  return primes;
}

APART static void sort(int *v, int n) {
  for (int i = 1; i < n; ++i)
    for (int j = i; j && v[j - 1] > v[j]; --j) {
      int held = v[j];
      v[j] = v[j - 1];
      v[j - 1] = held;
    }
}

static unsigned gcd(unsigned x, unsigned y) { return y ? gcd(y, x % y) : x; }

APART static void add4(double *restrict out, const double *in) {
  out[0] += in[0], out[1] += in[1], out[2] += in[2], out[3] += fabs(in[3]);
}

int main(int argc, char **argv) {
  for (int i = 0; i < N * N; ++i)
    a[i / N][i % N] = i * argc % 17, b[i / N][i % N] = gcd(i, 360);
  multiply(N - argc);
  sort(c[3], N);
  double sums[4] = {1, 2, 3, 4}, more[4] = {argc, 2, 3, -argc};
  if (__builtin_expect(argc < 9, 1))
    add4(sums, more);
  printf("%d %d %d %g\n", c[3][5], c[20][20], sieve(1000 * argc, argc > 3), sums[3]);
}
