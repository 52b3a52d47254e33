typedef double real;
#define FORMULAS sound_in_double
#include "tests/mutants/elementwise/formulas.h"
