lockstep_library(onnx
  decoder.cpp element_types.cpp importer.cpp model.cpp npz.cpp read.cpp site.cpp stages.cpp
  strictness.cpp
  input_files.cpp pictures/bitmap.cpp pictures/picture.cpp
  export/elementwise.cpp export/exposing.cpp export/inlining.cpp export/layers.cpp export/retyping.cpp
  export/serialise.cpp export/tensor_ops.cpp export/writer.cpp
  lowerings/arithmetic.cpp lowerings/attention.cpp lowerings/casts.cpp lowerings/constants.cpp
  lowerings/convolutions.cpp lowerings/functions.cpp lowerings/indexing.cpp lowerings/movement.cpp
  lowerings/normalisation.cpp lowerings/pools.cpp lowerings/products.cpp
  lowerings/recurrent.cpp lowerings/reductions.cpp lowerings/resampling.cpp lowerings/windows.cpp
  lowerings/control_flow.cpp lowerings/losses.cpp lowerings/random.cpp lowerings/sampling.cpp
  lowerings/selection.cpp lowerings/spectra.cpp lowerings/runtime_attention.cpp
  lowerings/runtime_fusions.cpp lowerings/runtime_quantised.cpp)
target_include_directories(lockstep_onnx SYSTEM PRIVATE ${LOCKSTEP_ONNX_INCLUDE})
target_compile_definitions(lockstep_onnx PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
# A model is imported once, and its lowerings would keep the optimiser busy for a minute.
target_compile_options(lockstep_onnx PRIVATE -Og)
lockstep_unit(lockstep_onnx all FOLDERS .)
target_link_libraries(lockstep_onnx PUBLIC lockstep::common lockstep::cpu
  PRIVATE onnx_proto protobuf exif jpeg png zip z)
