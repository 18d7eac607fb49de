#include <lockstep/value.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/base/text.h"

namespace lockstep {
namespace {

[[noreturn]] void wanted(std::string_view kind, const Value& found) {
  throw InvalidArgument(fmt::format("wanted {}, found {}", kind, found.describe()));
}

}  // namespace

Dict::Dict() = default;
Dict::Dict(std::initializer_list<Entry> entries) : entries_(entries) {}
Dict::Dict(std::vector<Entry> entries) : entries_(std::move(entries)) {}
Dict::Dict(const Dict&) = default;
Dict::Dict(Dict&&) noexcept = default;
Dict& Dict::operator=(const Dict&) = default;
Dict& Dict::operator=(Dict&&) noexcept = default;
Dict::~Dict() = default;

const Value* Dict::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::first);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const Value& Dict::at(std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) throw InvalidArgument(quote(key) + " is missing");
  return *value;
}

void Dict::set(std::string_view key, Value value) {
  const auto entry = std::ranges::find(entries_, key, &Entry::first);
  if (entry == entries_.end()) {
    entries_.emplace_back(key, std::move(value));
  } else {
    entry->second = std::move(value);
  }
}

void Dict::erase(std::string_view key) {
  const auto entry = std::ranges::find(entries_, key, &Entry::first);
  if (entry != entries_.end()) entries_.erase(entry);
}

Dict Dict::overlaid(const Dict& other) const {
  Dict both = *this;
  for (const auto& [key, value] : other) both.set(key, value);
  return both;
}

void Dict::check_keys(std::string_view what, const std::vector<std::string_view>& known) const {
  for (const auto& [key, value] : entries_) {
    if (std::ranges::count(known, key) == 0) throw InvalidArgument(unknown_name(what, key, known));
  }
}

bool Dict::empty() const { return entries_.empty(); }
const Dict::Entry* Dict::begin() const { return entries_.data(); }
const Dict::Entry* Dict::end() const { return entries_.data() + entries_.size(); }
bool Dict::operator==(const Dict& other) const = default;

Value::Value() = default;
Value::Value(bool flag) : data_(flag) {}
Value::Value(double number) : data_(number) {}
Value::Value(std::string text) : data_(std::move(text)) {}
Value::Value(List list) : data_(std::move(list)) {}
Value::Value(Dict dict) : data_(std::move(dict)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

bool Value::as_bool() const {
  if (is<bool>()) return std::get<bool>(data_);
  if (*this != Value(0) && *this != Value(1)) wanted("true or false", *this);
  return *this == Value(1);
}

double Value::as_number() const {
  if (is<double>()) return std::get<double>(data_);
  if (is<std::string>()) {
    using Limits = std::numeric_limits<double>;
    if (as_string() == "NaN") return Limits::quiet_NaN();
    if (as_string() == "Infinity") return Limits::infinity();
    if (as_string() == "-Infinity") return -Limits::infinity();
  }
  wanted("a number", *this);
}

std::int64_t Value::as_integer() const {
  const double* number = std::get_if<double>(&data_);
  if (number == nullptr || !std::isfinite(*number) || *number != std::trunc(*number)) {
    wanted("a whole number", *this);
  }
  return static_cast<std::int64_t>(std::clamp(*number, -0x1p53, 0x1p53));
}

const std::string& Value::as_string() const {
  if (!is<std::string>()) wanted("a string", *this);
  return std::get<std::string>(data_);
}

const List& Value::as_list() const {
  if (!is<List>()) wanted("a list", *this);
  return std::get<List>(data_);
}

const Dict& Value::as_dict() const {
  if (!is<Dict>()) wanted("an object", *this);
  return std::get<Dict>(data_);
}

std::string Value::describe() const {
  if (is<bool>()) return as_bool() ? "true" : "false";
  if (is<double>()) return fmt::format("{}", as_number());
  if (is<std::string>()) return quote(as_string());
  if (is<List>()) return fmt::format("a list of {}", as_list().size());
  return is_null() ? "null" : "an object";
}

bool Value::operator==(const Value& other) const {
  const auto is_nan = [](const Value& value) {
    return value.is<double>() && std::isnan(value.as_number());
  };
  return data_ == other.data_ || (is_nan(*this) && is_nan(other));
}

}  // namespace lockstep
