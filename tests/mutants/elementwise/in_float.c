typedef float real;
#define FORMULAS sound_in_float
#include "tests/mutants/elementwise/formulas.h"
