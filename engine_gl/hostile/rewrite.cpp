#include "engine_gl/hostile/rewrite.h"

#include <algorithm>

#include "common/base/text.h"
#include "engine_gl/compiler/shader_compiler.h"
#include "engine_gl/hostile/tokens.h"

namespace lockstep::gl {
namespace {

using Words = std::initializer_list<std::string_view>;

/// A piece of an expression, with the gap before it.
struct Term {
  std::string text;
  /// Made of literals alone. The compiler works those out, and may need them as constants.
  bool is_literal = false;
  /// For a product, its factors as a list of arguments.
  std::string factors;
};

/// Parses only sums and products, and copies all that lies between them.
class Rewriter {
 public:
  explicit Rewriter(std::string_view glsl)
      : tokens_(tokens_of(glsl)),
        // A product of matrices is no product of elements.
        fuses_(std::ranges::none_of(tokens_, [](const Token& token) {
          return token.text.starts_with("mat") && token.text.find_first_of("234") == 3;
        })) {}

  std::string all() {
    std::string text = run().text;
    while (at_ + 1 < tokens_.size()) {
      text += take();  // A bracket that closes nothing is for the driver to complain of.
      text += run().text;
    }
    return text + take();
  }

 private:
  const Token& next() const { return tokens_[at_]; }
  bool is_at(Words words) const { return std::ranges::count(words, next().text) > 0; }
  bool is_at_end() const { return next().kind == Token::Kind::end; }

  std::string take() {
    const Token& token = next();
    at_ = std::min(at_ + 1, tokens_.size() - 1);
    return std::string(token.gap).append(token.text);
  }

  /// Skips an operator, and gives its gap.
  std::string drop() { return std::string(tokens_[at_++].gap); }

  /// Up to the first of `stops` outside brackets, as it stands.
  std::string copy_until(Words stops) {
    std::string text;
    for (int depth = 0; !is_at_end() && (depth > 0 || !is_at(stops));) {
      depth += is_at({"(", "["}) ? 1 : is_at({")", "]"}) ? -1 : 0;
      text += take();
    }
    return text;
  }

  /// Takes `closer` too, if it is there.
  std::string closed(const std::string& text, std::string_view closer) {
    return is_at({closer}) ? text + take() : text;
  }

  std::string directive() {
    std::string text = take();
    if (is_at({"define"})) {
      text += take();
      text += take();
      if (is_at({"("}) && next().gap.empty()) {
        text += take();
        text = closed(text + copy_until({")"}), ")");
      }
      text += run().text;
    }
    text += copy_until({});
    return at_ + 1 < tokens_.size() ? text + take() : text;
  }

  /// Anything, up to a closing bracket or the end of a directive.
  Term run() {
    Term all{"", true};
    while (!is_at_end() && !is_at({")"})) {
      const Term piece = is_at({"#"})                              ? Term{directive()}
                         : is_at({"const"})                        ? Term{copy_until({";", ")"})}
                         : is_at({"case"})                         ? Term{copy_until({":"})}
                         : is_at({"layout", "if", "for", "while"}) ? Term{heading()}
                         : starts_operand()                        ? assignment()
                                                                   : Term{take(), true};
      all = {std::move(all.text) + piece.text, all.is_literal && piece.is_literal};
    }
    return all;
  }

  /// A keyword with its brackets, which no operator after them applies to.
  std::string heading() {
    const bool is_constant = is_at({"layout"});
    std::string text = take();
    if (!is_at({"("})) return text;
    text += take();
    return closed(text + (is_constant ? copy_until({")"}) : run().text), ")");
  }

  bool starts_operand() const {
    if (next().kind == Token::Kind::name) return !is_at({"return", "else", "do"});
    return next().kind == Token::Kind::number || is_at({"(", "-", "+", "!", "~", "++", "--"});
  }

  Term assignment() {
    Term target = sum();
    // The target is written twice, so it must do nothing and span no lines.
    const std::size_t start = target.text.find_last_of(" \t\n/") + 1;
    const std::string again = target.text.substr(start);
    const bool is_plain = again.find_first_of("()+-") == std::string::npos &&
                          std::ranges::count(again, '[') == std::ranges::count(again, ']');
    if (!is_plain || !is_at({"+=", "-=", "/="})) return target;

    const std::size_t before = at_;
    const std::string_view sign = next().text.substr(0, 1);
    const std::string gap = drop();
    const Term value = sum();
    if (!is_at({";", ")", ","})) {
      at_ = before;
      return target;
    }
    const Term result = sign == "/"
                            ? call("hostile_divide", {again}, value)
                            : add({again}, sign, {"(" + value.text + ")", false, value.factors});
    return {target.text + gap + "= " + result.text};
  }

  static Term call(std::string_view function, const Term& a, const Term& b) {
    return {fmt::format(" {}({},{})", function, a.text, b.text)};
  }

  Term add(const Term& a, std::string_view sign, const Term& b) const {
    if (fuses_ && !b.factors.empty())
      return {fmt::format(" hostile_fused({}{},{})", sign == "-" ? "- " : "", b.factors, a.text)};
    if (fuses_ && !a.factors.empty())
      return {fmt::format(" hostile_fused({},{}({}))", a.factors, sign, b.text)};
    return {fmt::format("{} {}{}", a.text, sign, b.text), a.is_literal && b.is_literal};
  }

  Term sum() {
    Term left = product();
    while (is_at({"+", "-"})) {
      const std::string_view sign = next().text;
      const std::string gap = drop();
      left.text += gap;
      if (!left.factors.empty()) left.factors += gap;
      left = add(left, sign, product());
    }
    return left;
  }

  Term product() {
    Term left = operand();
    while (is_at({"*", "/", "%"})) {
      const std::string_view sign = next().text;
      left.text += drop();
      const Term right = operand();
      const std::string as_written = fmt::format("{}{}{}", left.text, sign, right.text);
      if (left.is_literal && right.is_literal) {
        left = {as_written, true};
      } else if (sign == "*") {
        left = {as_written, false, fmt::format("({}),{}", left.text, right.text)};
      } else {
        left = call(sign == "/" ? "hostile_divide" : "hostile_remainder", left, right);
      }
    }
    return left;
  }

  Term operand() {
    Term term{"", true};
    while (is_at({"-", "+", "!", "~", "++", "--"})) term.text += take();
    if (starts_operand() && !is_at({"("})) {
      term.is_literal = next().kind == Token::Kind::number;
      term.text += take();
    }
    while (is_at({"(", "[", ".", "++", "--"})) {
      const std::string_view opener = next().text;
      term.text += take();
      if (opener == "(") {
        const Term inside = run();
        term = {closed(term.text + inside.text, ")"), term.is_literal && inside.is_literal};
      }
      // An index has no floats, and a size must be constant.
      if (opener == "[") term.text = closed(term.text + copy_until({"]"}), "]");
      if (opener == "." && !is_at_end()) term.text += take();
    }
    return term;
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  bool fuses_;
};

}  // namespace

std::string with_hostile_operators(std::string_view glsl) { return Rewriter(glsl).all(); }

std::string hostile_shader(std::string_view source, bool is_compute) {
  const std::size_t after_version = source.find('\n') + 1;
  return fmt::format("{}#define HOSTILE_ZERO {}\n{}{}#line 2\n{}", source.substr(0, after_version),
                     is_compute ? "(gl_NumWorkGroups.z >> 31)" : "uint(gl_FragCoord.x < 0.0)",
                     glsl_file("hostile/arithmetic.glsl"), glsl_file("hostile/overloads.glsl"),
                     with_hostile_operators(source.substr(after_version)));
}

}  // namespace lockstep::gl
