#include "shared.h"

Shape *make(int kind) {
  if (kind && Registry<int>::id)
    return new Scaled<2>;
  return new Scaled<3>;
}

int (*otherTicket())() { return ticket; }
