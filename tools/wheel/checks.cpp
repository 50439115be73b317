// For train.py: virtual calls, streams and static initializers.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

TEST_CASE("strings") { CHECK(std::to_string(6 * 7) == "42"); }
