#pragma once

// Large tensors in pages that nothing can write to. An engine and the reference can then both read
// the one copy, and a kernel that writes to its operand crashes before it can mislead the
// reference.

#include <functional>
#include <optional>
#include <string>

#include <lockstep/fields.h>
#include <lockstep/host_tensor.h>

namespace lockstep {

/// Where a tensor's bytes start.
struct FilePlace {
  std::string path;
  std::int64_t offset = 0;

  LOCKSTEP_FIELDS(path, offset)
};

/// Gives nothing if the tensor is too small to be worth a mapping, if its offset is not aligned, or
/// if the file is too short or cannot be mapped. The file must not change while the tensor lives.
std::optional<HostTensor> map_tensor(const TensorSpec& spec, const FilePlace& place);
/// Gives nothing unless the tensor is mapped from a file. The path is absolute.
std::optional<FilePlace> file_place_of(const HostTensor& tensor);
/// Takes a mapped tensor out of this process's resident memory, until it is next read.
void drop_pages(const HostTensor& tensor);

/// The same bytes under another spec of the same size, with no copy.
inline HostTensor view_of(const std::shared_ptr<const HostTensor>& tensor, const TensorSpec& spec) {
  return HostTensor::sharing(spec, {tensor, tensor->bytes().data()});
}

/// The tensor that `fill` writes over zeros. A small one stays in ordinary memory.
HostTensor read_only_tensor(const TensorSpec& spec, const std::function<void(std::byte*)>& fill);
/// The same values, which are copied only if the tensor is large and has bytes of its own.
std::shared_ptr<const HostTensor> read_only(std::shared_ptr<const HostTensor> tensor);

}  // namespace lockstep
