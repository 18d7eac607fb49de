#pragma once

// Tensors, ops and files. The engines are in <lockstep/cpu.h> and <lockstep/gl.h>.

#include <lockstep/engine.h>
#include <lockstep/error.h>
#include <lockstep/npy.h>
#include <lockstep/ops.h>
