#pragma once

// Between a case's nodes and the importer's. Each function throws InvalidArgument.

#include "common/onnx/importer.h"
#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// The type of one of a case's inputs.
ElementType type_in(const ModelForm& model, const Input& tensor);
/// Gives the case one more input.
void add_tensor(Case& test_case, Input tensor, ElementType type, bool is_constant);

/// `tensor_named` is for an attribute that is a tensor.
lowering::Attributes attributes_from(
    const Dict& attrs, const std::function<lowering::Constant(const std::string&)>& tensor_named);

/// Of a case with nodes. Its outputs have only names.
lowering::Definition definition_of(const Case& test_case);
/// The other way, for a model without functions. `inputs` are those that a run is given.
Case case_with_nodes(const lowering::Definition& model, const std::vector<Input>& inputs);

/// Every value that a node takes, its branches and its attributes too.
Names uses_of(const ModelNode& node);
/// Without the nodes and the tensors that no output needs.
Case pruned(const Case& test_case);

}  // namespace lockstep::fuzz
