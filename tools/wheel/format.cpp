// For train.py: thousands of small functions for the inliner.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

std::string row(const std::string &name, int count, double share) {
  return fmt::format("{:<20} {:>6} {:.2f}", name, count, share);
}
