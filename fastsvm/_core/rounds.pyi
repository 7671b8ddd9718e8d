from enum import IntEnum

class Status(IntEnum):
    RUNNING = 0
    OPTIMAL = 1
    OUT_OF_STEPS = 2
    STALLED = 3
    CRAWLING = 4
    DIVERGED = 5
