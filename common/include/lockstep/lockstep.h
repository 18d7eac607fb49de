#pragma once

// The tensor library. docs/library.md is its guide.

#include <lockstep/compile.h>
#include <lockstep/create.h>
#include <lockstep/engine.h>
#include <lockstep/error.h>
#include <lockstep/graph_file.h>
#include <lockstep/npy.h>
#include <lockstep/operators.h>
#include <lockstep/ops.h>
#include <lockstep/profiler.h>
#include <lockstep/recorder.h>
#include <lockstep/safetensors.h>

// Each engine is a library of its own, and a build may have only one.
#if __has_include(<lockstep/cpu.h>)
#include <lockstep/cpu.h>
#endif
#if __has_include(<lockstep/gl.h>)
#include <lockstep/gl.h>
#endif
