"""How users declare passes and analyses in Python. `tasks/python` runs them."""
