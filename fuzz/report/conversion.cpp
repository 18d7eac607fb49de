#include "fuzz/report/conversion.h"

#include "fuzz/report/plot.h"

namespace lockstep::fuzz {
namespace {

std::string distance_text(double error) {
  return std::isfinite(error) ? rough_number(error) : "infinite";
}

std::string outputs_text(const ConversionRecord& record) {
  if (record.outputs.empty()) return "the models share none";
  const auto worst = std::ranges::max_element(record.outputs, {}, &OutputDistance::error);
  return fmt::format(
      "the error is {}{}, on {}; the tolerance is {}", distance_text(record.error),
      record.outputs.size() > 1 && record.error > 0 ? " in " + quote(worst->name) : "",
      record.engine, record.tolerance);
}

std::string culprit_text(const Culprit& culprit) {
  const std::string effect =
      culprit.cause == ConversionCause::engine || culprit.kind == Fault::shape ? ""
      : std::isfinite(culprit.effect) ? ", with an effect of " + rough_number(culprit.effect)
                                      : ", with an infinite effect";
  return fmt::format("{} ({}){}: {}", culprit.node, culprit.op, effect, culprit.message);
}

/// A long stretch is told by its ends.
std::string nodes_text(const Names& nodes) {
  return nodes.empty() ? "no node"
         : nodes.size() <= 4
             ? join(nodes)
             : fmt::format("{} nodes from {} to {}", nodes.size(), nodes.front(), nodes.back());
}

std::string stretch_text(const Culprit& culprit) {
  return fmt::format("{}, for the original's {}", nodes_text(culprit.nodes),
                     nodes_text(culprit.original_nodes));
}

std::string conversion_verdict(const ConversionRecord& record) {
  const auto count = [&](ConversionCause cause) {
    return std::ranges::count(record.failures, cause, &Culprit::cause);
  };
  if (const auto slips = count(ConversionCause::slip))
    return fmt::format("{} slip{}", slips, slips == 1 ? "" : "s");
  return count(ConversionCause::engine) > 0 ? "no slip, but the engine is wrong"
         : !record.failures.empty()         ? "no slip, but beyond the tolerance"
         : record.gaps.empty()              ? "no slip, and within the tolerance"
                                            : "inconclusive";
}

bool fails_by(const ConversionRecord& record, ConversionCause cause) {
  return std::ranges::count(record.failures, cause, &Culprit::cause) > 0;
}

std::string conversion_advice(const ConversionRecord& record) {
  if (fails_by(record, ConversionCause::slip))
    return "a slip is a difference that rounding does not explain: fix the first one in the "
           "converter";
  if (fails_by(record, ConversionCause::engine))
    return "the engine is to blame: run `lockstep check` on the model, with the same --engines";
  return "keep the nodes above in a wider type, or accept the loss with a larger --tolerance";
}

std::string conversion_plot(const ConversionRecord& record) {
  const std::vector<MatchedValue>& values = record.values;
  if (values.empty()) return "";
  Plot plot(values.size(), -8, 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_slip) plot.mark(i, values[i].node);
  }
  return plot.line("bar", "error so far", collect<double>(values, &MatchedValue::error_so_far))
      .line("warn", "error added here", collect<double>(values, &MatchedValue::added_error))
      .html("RMS error, as a share of the RMS of the original's value", "slip");
}

std::string value_rows(const ConversionRecord& record) {
  if (record.values.empty()) return "";
  std::string rows =
      tag("tr", tag("th", "#", "number") + tag("th", "converted node") +
                    tag("th", "error added", "number") + tag("th", "error so far", "number") +
                    tag("th", "op") + tag("th", "original's value"));
  int number = 0;
  for (const MatchedValue& value : record.values) {
    rows += tag("tr", tag("td", std::to_string(++number), "number faint") +
                          name_cell(value.node, value.is_slip) +
                          tag("td", distance_text(value.added_error), "number") +
                          tag("td", distance_text(value.error_so_far), "number") +
                          tag("td", escaped(value.op)) + name_cell(value.original_value)) +
            "\n";
  }
  return rows;
}

std::string conversion_banner(const ConversionRecord& record) {
  const char* advice =
      fails_by(record, ConversionCause::slip)
          ? "Check the attributes, weights, layout and scales of each node below. "
            "<code>--out DIR</code> saves the first slip as two small models."
      : fails_by(record, ConversionCause::engine)
          ? "The engine computes a node wrongly; <code>lockstep "
            "check</code> on that model tells more."
      : !record.failures.empty()
          ? "The narrower types lose too much. Keep the costliest nodes in a wider type, or raise "
            "<code>--tolerance</code>."
      : record.gaps.empty() ? "The models agree on these inputs."
                            : "Part of the models could not be compared.";
  const Outcome outcome = !record.failures.empty() ? Outcome::failed
                          : record.gaps.empty()    ? Outcome::passed
                                                   : Outcome::inconclusive;
  return banner("lockstep diff", conversion_verdict(record), outcome,
                std::string("A <i>slip</i> is a converted node that differs from the original by "
                            "more than rounding explains. ") +
                    advice);
}

std::string culprit_card(const Culprit& culprit) {
  std::string facts = labelled(name_of(culprit.cause), culprit.message);
  if (culprit.cause != ConversionCause::engine && culprit.kind != Fault::shape) {
    facts += labelled("effect",
                      "this node alone makes the outputs' error " + distance_text(culprit.effect));
  }
  if (culprit.cause == ConversionCause::slip) {
    facts += labelled("converted nodes", nodes_text(culprit.nodes)) +
             labelled("original nodes", nodes_text(culprit.original_nodes));
  }
  return tag("article", tag("h3", escaped(fmt::format("{} ({})", culprit.node, culprit.op))) +
                            facts_table(facts));
}

}  // namespace

std::string summarise(const ConversionRecord& record, Paint paint) {
  constexpr std::size_t most_losses = 5;
  const auto line = [](const std::string& label, const std::string& text) {
    return fmt::format("{} {}\n", label, printable(text));
  };
  const auto padded = [](std::string_view label) { return fmt::format("{:<12}", label); };
  std::string text = line(padded("outputs"), outputs_text(record));
  for (const Culprit& failure : record.failures) {
    text += line(paint.bad(padded(name_of(failure.cause))), culprit_text(failure));
    if (failure.cause == ConversionCause::slip)
      text += line(padded("  stretch"), stretch_text(failure));
  }
  const std::size_t listed = std::min(record.losses.size(), most_losses);
  for (const Culprit& loss : std::span(record.losses).first(listed)) {
    if (record.failures.empty() || loss.node != record.failures.back().node)
      text += line(paint.notable(padded(name_of(loss.cause))), culprit_text(loss));
  }
  if (listed < record.losses.size())
    text += line(padded("losses"), fmt::format("and {} more, which --html and --json list",
                                               record.losses.size() - listed));
  text += line(padded("matched"), fmt::format("{} values", record.values.size()));
  if (!record.failures.empty()) text += line(padded("next"), conversion_advice(record));
  const std::string verdict = conversion_verdict(record);
  if (record.failures.empty() && !record.gaps.empty()) return text;
  return text + (record.failures.empty() ? paint.good(verdict) : paint.bad(verdict)) + "\n";
}

std::string html_page(const ConversionRecord& record) {
  std::string facts = labelled("original", record.original) +
                      labelled("converted", record.converted) +
                      labelled("outputs", outputs_text(record));
  for (const Gap& gap : record.gaps) facts += labelled("not checked", gap.text);
  std::string outputs;
  for (const OutputDistance& output : record.outputs)
    outputs += tag("tr", name_cell(output.name) + tag("td", distance_text(output.error), "number"));
  std::string failures;
  for (const Culprit& failure : record.failures) failures += culprit_card(failure);
  std::string losses;
  for (const Culprit& loss : record.losses)
    losses += labelled(name_of(loss.cause), culprit_text(loss));
  return page(
      conversion_banner(record) + facts_table(facts) + section("Findings", failures) +
      section("Along the network", conversion_plot(record),
              "A gap in a line is an error of 0. An error beyond the scale lies along its edge.") +
      section(
          "Error of each output", wide_table(outputs),
          "The largest difference between the models, as a share of the output's largest value.") +
      section("Expected losses", facts_table(losses),
              "What the narrower types lose, with the costliest first. A node's <i>effect</i> is "
              "the error that the outputs would have if only that node erred.") +
      section("Matched values", wide_table(value_rows(record)),
              "Each result of the converted model that has a counterpart in the original. <i>Error "
              "added</i> arises since the previous matched values, and <i>error so far</i> since "
              "the inputs."));
}

}  // namespace lockstep::fuzz
