add_library(lockstep_model_tools STATIC
  forms.cpp specimen.cpp tools.cpp
  judge/judge.cpp judge/network.cpp judge/referee.cpp judge/traits.cpp judge/trial.cpp
  generate/draft.cpp generate/elementwise.cpp generate/generator.cpp generate/idioms.cpp
  generate/indexing.cpp generate/layers.cpp generate/movement.cpp generate/quantised.cpp
  generate/sequences.cpp generate/windows.cpp
  shrink/edit_nodes.cpp shrink/edit_tensors.cpp shrink/shrink.cpp)
lockstep_configure(lockstep_model_tools)
# Its time goes to the reference, and the recipes would keep the optimiser busy for a minute.
target_compile_options(lockstep_model_tools PRIVATE -Og)
target_link_libraries(lockstep_model_tools PUBLIC lockstep::harness lockstep::onnx)
