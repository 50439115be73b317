"""The first tasks: they read a module, merge a link's inputs, or summarize them."""
