from enum import IntEnum

class Status(IntEnum):
    RUNNING = 0
    OPTIMAL = 1
    OUT_OF_STEPS = 2
    OUT_OF_PRECISION = 3
    STALLED = 4
    DIVERGED = 5
