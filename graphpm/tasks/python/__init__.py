"""Runs users' Python passes and analyses when LLVM's pass manager comes to them."""
