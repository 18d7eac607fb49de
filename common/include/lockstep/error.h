#pragma once

#include <stdexcept>
#include <string>

namespace lockstep {

/// The base of everything that lockstep throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller gave a shape, dtype, attribute or setting that is not allowed.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// An op was called against one of its rules. The message reads
/// `matmul(float32[2,3], float32[4,2]): the inner sizes 3 and 4 differ`.
class OpError : public InvalidArgument {
 public:
  OpError(const std::string& op, const std::string& operands, const std::string& rule)
      : InvalidArgument(op + "(" + operands + "): " + rule),
        op_(op),
        operands_(operands),
        rule_(rule) {}

  /// The op's name.
  const std::string& op() const { return op_; }
  /// The operands' dtypes and shapes.
  const std::string& operands() const { return operands_; }
  /// What was wrong.
  const std::string& rule() const { return rule_; }

 private:
  std::string op_;
  std::string operands_;
  std::string rule_;
};

/// A valid request is more than the device can hold. The engine stays usable.
class LimitError : public Error {
 public:
  using Error::Error;
};

/// The device has run out of memory. The engine stays usable.
class OutOfMemory : public LimitError {
 public:
  using LimitError::LimitError;
};

/// This engine or device does not offer the op or the setting.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// A device could not be opened, or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// An engine, or one of its tensors, was used by a thread that does not own it. Nothing has
/// changed.
class ThreadError : public Error {
 public:
  using Error::Error;
};

/// A file could not be read, understood or written. The message names it.
class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace lockstep
