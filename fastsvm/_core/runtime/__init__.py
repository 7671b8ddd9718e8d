"""Working memory and threads. The sources are in src/runtime."""
