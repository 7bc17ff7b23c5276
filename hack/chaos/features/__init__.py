"""Jobs whose runs depend on something else. Each has its own fault, and its own checks."""
