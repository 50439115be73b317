"""Runs import-linter on the package in the current folder, and not on the installed one."""

import sys

from importlinter.cli import lint_imports

# An editable install finds graphpm through a hook, which shows only one of its three folders.
sys.meta_path[:] = [f for f in sys.meta_path if "ScikitBuild" not in type(f).__name__]
sys.exit(lint_imports(config_filename=sys.argv[1], no_cache=True))
