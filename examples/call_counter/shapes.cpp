#include <cstdio>
#include <stdexcept>

[[gnu::noinline]] int area(int side) {
  if (side % 4 == 0)
    throw std::domain_error("no such square");
  return side * side;
}

[[gnu::noinline]] void complain(const std::exception &problem) { std::puts(problem.what()); }

int main(int argc, char **) {
  int total = 0;
  for (int side = argc; side <= 10; ++side) {
    try {
      total += area(side);
    } catch (const std::exception &problem) {
      complain(problem);
    }
  }
  std::printf("total %d\n", total);
}
