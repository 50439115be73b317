// A comdat stays in one piece, and a linkonce body survives although its own shard never uses it.
#include "shared.h"

int main(int argc, char **) {
  Shape *shapes[] = {new Scaled<2>, make(argc), make(0)};
  for (Shape *shape : shapes) {
    try {
      std::printf("%d\n", shape->area(argc));
      shape->area(-argc);
    } catch (const std::logic_error &problem) {
      std::printf("%s %d\n", problem.what(), dynamic_cast<Scaled<2> *>(shape) != nullptr);
    }
    delete shape;
  }
  std::printf("%d %d %d\n", Registry<int>::id, ticket(), otherTicket() == ticket);
}
