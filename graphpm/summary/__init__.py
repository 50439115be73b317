"""What is known of a module or a program without its IR: plain data, from which plans are made.

Start at `symbols.py`. Nothing here loads LLVM.
"""
