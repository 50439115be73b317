// Splitting a coroutine adds functions to the module.
#include <coroutine>
#include <cstdio>

struct Numbers {
  struct promise_type {
    int value;
    Numbers get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) {
      value = next;
      return {};
    }
    void return_void() {}
    void unhandled_exception() {}
  };
  ~Numbers() { handle.destroy(); }
  bool next() { return handle.resume(), !handle.done(); }
  int value() { return handle.promise().value; }
  std::coroutine_handle<promise_type> handle;
};

static Numbers upTo(int limit) {
  for (int i = 1; i <= limit; ++i)
    co_yield i;
}

[[gnu::noinline]] Numbers squares(int limit) {
  for (Numbers plain = upTo(limit); plain.next();)
    co_yield plain.value() * plain.value();
}

int main(int argc, char **) {
  for (Numbers all = squares(argc + 4); all.next();)
    std::printf("%d\n", all.value());
}
