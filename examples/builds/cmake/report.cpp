#include <iostream>

extern "C" void report(const char *name, int value) { std::cout << name << " " << value << "\n"; }
