// Gives duktape's compiler, interpreter, strings and collector some work.
#include "duktape.h"

int main(void) {
  duk_context *context = duk_create_heap_default();
  duk_eval_string(context,
                  "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
                  "var rows = [];"
                  "for (var i = 0; i < 3000; i++)"
                  "  rows.push({key: 'k' + i * 7919 % 3001, value: fib(i % 12)});"
                  "rows.sort(function (a, b) { return a.key < b.key ? -1 : 1; });"
                  "JSON.parse(JSON.stringify(rows).replace(/k([0-9])/g, 'key$1')).length");
  return duk_get_int(context, -1) != 3000;
}
