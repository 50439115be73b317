// graphpm-ld is lld itself, linked with --wrap so that a few of its calls come to us first.
// wrapped.txt lists them, and the build defines each name there as its mangled symbol.
#pragma once

/// Starts the definition of what lld calls in place of `Symbol`, and declares the original as
/// `real_##Name`. A method takes its object as the first parameter.
#define WRAP(Symbol, Result, Name, ...)                                                            \
  Result real_##Name(__VA_ARGS__) __asm__("__real_" Symbol);                                       \
  Result wrap_##Name(__VA_ARGS__) __asm__("__wrap_" Symbol);                                       \
  Result wrap_##Name(__VA_ARGS__)
