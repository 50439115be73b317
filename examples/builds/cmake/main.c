extern const int square_sides;
int square_area(int side);
void report(const char *name, int value);

int main(void) {
  report("area", square_area(7));
  report("sides", square_sides);
}
