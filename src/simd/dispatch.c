/* Which builds of the vector loops this CPU can run. */
#include "loops.h"

extern const Loops loops_baseline_32, loops_baseline_64;
extern const Loops loops_avx2_32, loops_avx2_64;
extern const Loops loops_avx512_32, loops_avx512_64;

int list_instruction_sets(InstructionSet *sets) {
    int count = 0;
    sets[count++] = (InstructionSet){"baseline", &loops_baseline_32, &loops_baseline_64};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = (InstructionSet){"avx2", &loops_avx2_32, &loops_avx2_64};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        sets[count++] = (InstructionSet){"avx512", &loops_avx512_32, &loops_avx512_64};
#endif
    return count;
}
