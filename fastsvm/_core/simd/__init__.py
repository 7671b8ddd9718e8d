"""The vector loops, and the choice of instruction set. The sources are in src/simd."""
