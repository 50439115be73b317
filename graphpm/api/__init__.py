"""The public classes and functions: what `import graphpm` gives."""
