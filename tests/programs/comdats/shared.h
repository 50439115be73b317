#include <cstdio>
#include <stdexcept>

[[gnu::noinline]] inline int ticket() {
  static int next = std::puts("first ticket");
  return ++next;
}

template <typename T> struct Registry {
  static inline int id = ticket();
};

struct Shape {
  [[gnu::noinline]] Shape() { ticket(); }
  virtual ~Shape() { std::puts("~Shape"); }
  virtual int area(int) const { throw std::domain_error("no area"); }
};

template <int N> struct Scaled : Shape {
  int area(int side) const override { return side > 0 ? N * side : Shape::area(side); }
};

Shape *make(int kind);
int (*otherTicket())();
