#include "fuzz/conversion/alignment.h"

#include <lockstep/allowed.h>

#include "common/base/collect.h"
#include "fuzz/conversion/blame.h"
#include "fuzz/conversion/candidates.h"

namespace lockstep::fuzz {
namespace {

// These limit only the search. Whether two values match is for `judge` to say.

/// Unrelated values are 1 or more apart.
constexpr double farthest_candidate = 0.75;
/// A value that is further off is in other units, such as the sums of an integer product.
constexpr double farthest_hidden_slip = 100;
constexpr std::size_t judged_candidates = 4;
constexpr std::size_t supposed_candidates = 6;
/// A converter moves a factor across so many products at most, as from an attention's values to its
/// result. A value that is deeper and has no match sets off the search for a slip.
constexpr int patient_depth = 3;
constexpr std::size_t patient_steps = 400;
/// Beyond this, only the outputs are still compared.
constexpr int greatest_depth = 12;
/// So many later values may confirm a slip.
constexpr int witnesses = 12;

class Aligner {
 public:
  Aligner(const ModelPair& models, const std::vector<Match>& inputs,
          const std::vector<Match>& outputs)
      : models_(models), converted_(models.converted) {
    for (const Match& input : inputs) matches_.add(input);
    for (Id id = 0; id < converted_.graph().value_count(); ++id) {
      if (converted_[id].node != nullptr && converted_[id].varies && converted_[id].root == id)
        items_.push_back({id});
    }
    for (const Match& output : outputs) items_.push_back({output.converted, output});
  }

  Alignment run(const std::function<void(double)>& on_progress) {
    for (std::size_t next = 0; next < items_.size();) {
      on_progress(static_cast<double>(next) / static_cast<double>(items_.size()));
      next = visit(next);
    }
    Alignment done{.explained = std::move(explained_)};
    for (Item& item : items_) {
      if (item.judged) done.stretches.push_back(std::move(*item.judged));
    }
    return done;
  }

 private:
  /// A value of the converted model that is to be matched. An output comes once more at the end.
  struct Item {
    Id value;
    std::optional<Match> output;
    std::optional<JudgedStretch> judged;
    /// The candidates that were near, but are not its match.
    std::vector<Match> rivals;
    /// Whether it has been tried as a slip, since the latest slip before it was found.
    bool was_supposed = false;
  };

  JudgedStretch judged(const Match& match, bool explains = false) const {
    Stretch stretch(models_, matches_, match);
    Judgement judgement = judge(models_, stretch, explains);
    return {std::move(stretch), std::move(judgement)};
  }

  bool can_compare(const Match& output) const {
    return converted_[output.converted].tensor.spec() ==
           models_.original[output.original].tensor.spec();
  }

  /// The item's stretch, if it agrees with a part of the original.
  std::optional<JudgedStretch> find_match(const Item& item, std::vector<Match>& rivals) const {
    if (item.output) {
      if (!can_compare(*item.output)) return std::nullopt;
      JudgedStretch only = judged(*item.output);
      return only.judgement.agrees() ? std::optional(std::move(only)) : std::nullopt;
    }
    const Ancestry ancestry(converted_, matches_, item.value);
    if (ancestry.depth > greatest_depth && !is_one_node(ancestry)) return std::nullopt;
    rivals = near_candidates(item.value, ancestry, ancestry.depth);
    // A converter may merge two products, as when it folds an adapter into a weight.
    if (rivals.empty() && ancestry.depth > 0)
      rivals = near_candidates(item.value, ancestry, ancestry.depth + 1);
    for (auto rival = rivals.begin(); rival != rivals.end(); ++rival) {
      JudgedStretch tried = judged(*rival);
      if (!is_sound(tried)) continue;
      rivals.erase(rivals.begin(), rival + 1);
      return tried;
    }
    return std::nullopt;
  }

  std::vector<Match> near_candidates(Id value, const Ancestry& ancestry, int depth) const {
    const std::vector<Proposed> candidates =
        candidates_for(models_, matches_, value, ancestry, depth);
    std::vector<Match> near;
    for (const Proposed& each : candidates) {
      const bool is_near = each.distance < farthest_candidate &&
                           each.distance <= 4 * candidates[0].distance + function_ulps * epsilon;
      if (is_near && near.size() < judged_candidates &&
          std::ranges::count(near, each.match.original, &Match::original) == 0)
        near.push_back(each.match);
    }
    return near;
  }

  /// The errors of quantised weights are large enough to make a value pass for a neighbour. So such
  /// a stretch must have a product for each of its own in the original, and none of an earlier one.
  bool is_sound(const JudgedStretch& tried) const {
    if (!tried.judgement.agrees() || !tried.judgement.has_quantised_weights)
      return tried.judgement.agrees();
    const Stretch& stretch = tried.stretch;
    const auto is_earlier_product = [&](Id id) {
      return converted_.is_product(id) && !stretch.own.contains(id);
    };
    return std::ranges::none_of(stretch.converted, is_earlier_product) &&
           models_.original.depth_of(stretch.original) >= converted_.depth_of(stretch.converted);
  }

  std::optional<JudgedStretch> find_match(const Item& item) const {
    std::vector<Match> unused;
    return find_match(item, unused);
  }

  bool is_one_node(const Ancestry& ancestry) const {
    return std::ranges::count_if(ancestry.unmatched, [&](Id id) {
             return converted_[id].node != nullptr && converted_[id].root == id;
           }) <= 1;
  }

  /// The position of the first item for that value or a later one.
  std::size_t position_of(Id value) const {
    return std::ranges::partition_point(
               items_, [&](const Item& item) { return !item.output && item.value < value; }) -
           items_.begin();
  }

  /// The positions of the open items that the item is computed from, in order.
  std::vector<std::size_t> open_items_before(std::size_t position) const {
    std::vector<std::size_t> open;
    const Id last = items_[position].value;
    if (matches_.of_converted(last) != nullptr) return open;
    for (const Id id : Ancestry(converted_, matches_, last).unmatched) {
      const std::size_t at = position_of(id);
      if (at < position && !items_[at].output && items_[at].value == id && !explained_.contains(id))
        open.push_back(at);
    }
    return open;
  }

  /// An index or a comparison may agree although the floats behind it do not.
  bool is_discrete(const JudgedStretch& judged) const {
    return models_.original[judged.stretch.result.original].tensor.dtype() != DType::float32;
  }

  void accept(Item& item, JudgedStretch found) {
    found.is_output = item.output.has_value();
    if (!item.output) matches_.add(found.stretch.result);
    for (const Id id : found.stretch.own) {
      const bool is_float = converted_[id].tensor.dtype() == DType::float32;
      if (found.judgement.agrees() && !(is_float && is_discrete(found))) explained_.insert(id);
    }
    item.judged = std::move(found);
  }

  /// Gives the position to go on from.
  std::size_t accept_slip(std::size_t position, const Match& match) {
    JudgedStretch slip = judged(match, true);
    slip.stretch.result.is_slip = !slip.judgement.agrees();
    accept(items_[position], std::move(slip));
    for (Item& later : std::span(items_).subspan(position)) later.was_supposed = false;
    return position + 1;
  }

  /// Gives the position to go on from, which is an earlier one once a slip has been found.
  std::size_t visit(std::size_t position) {
    Item& item = items_[position];
    if (item.judged || (!item.output && explained_.contains(item.value))) return position + 1;
    std::optional<JudgedStretch> found = find_match(item, item.rivals);
    if (!found) found = find_match_by_rival(item);
    if (found) {
      if (const auto next = find_hidden_slip(position, *found)) return *next;
      accept(item, std::move(*found));
      return position + 1;
    }
    const Ancestry ancestry(converted_, matches_, item.value);
    const bool is_stuck = ancestry.depth > std::max(patient_depth, searched_depth_) ||
                          ancestry.unmatched.size() > std::max(patient_steps, 2 * searched_steps_);
    if (!item.output && !is_stuck) return position + 1;
    if (const auto next = find_slip(position)) {
      searched_depth_ = 0;
      searched_steps_ = 0;
      return *next;
    }
    searched_depth_ = ancestry.depth;
    searched_steps_ = ancestry.unmatched.size();
    if (!item.output) return position + 1;
    if (can_compare(*item.output)) return accept_slip(position, *item.output);
    accept(item, {{models_, matches_, *item.output}, {Judgement::Status::differs}});
    return position + 1;
  }

  /// The errors of rounded weights may hide whether a value has had a small bias added yet. Only
  /// the next value tells which of the two it was.
  std::optional<JudgedStretch> find_match_by_rival(const Item& item) {
    std::set<Id> frontier = Ancestry(converted_, matches_, item.value).frontier;
    if (matches_.of_converted(item.value) != nullptr) frontier = {item.value};
    for (const Id id : frontier) {
      if (converted_.step_of(id) == nullptr) continue;
      Item& earlier = items_[position_of(id)];
      const Match chosen = earlier.judged->stretch.result;
      if (chosen.is_slip || !earlier.judged->judgement.has_doubts) continue;
      for (const Match& rival : earlier.rivals) {
        matches_.remove(id);
        JudgedStretch other = judged(rival);
        matches_.add(rival);
        if (auto found = is_sound(other) ? find_match(item) : std::nullopt) {
          earlier.judged = std::move(other);
          return found;
        }
        matches_.remove(id);
        matches_.add(chosen);
      }
    }
    return std::nullopt;
  }

  /// The values of the original that the item might stand for, if it is a slip.
  std::vector<Match> suppositions_for(const Item& item, double farthest = infinity) const {
    const Ancestry ancestry(converted_, matches_, item.value);
    if (ancestry.depth > greatest_depth && !is_one_node(ancestry)) return {};
    // The converter may have dropped a product.
    std::vector<Proposed> candidates =
        candidates_for(models_, matches_, item.value, ancestry, ancestry.depth + 1);
    std::erase_if(candidates, [&](const Proposed& each) { return each.distance > farthest; });
    // The nearest stays first. After a large slip, the distances of the others tell nothing.
    const int kept = !candidates.empty() && candidates[0].distance < farthest_candidate ? 1 : 0;
    std::stable_sort(candidates.begin() + kept, candidates.end(),
                     [](const auto& a, const auto& b) { return a.likeness > b.likeness; });
    candidates.resize(std::min(candidates.size(), supposed_candidates));
    return collect<Match>(candidates, &Proposed::match);
  }

  /// A long stretch has more rounding in it, which may hide a small slip that a short one showed. A
  /// value is such a slip if the rest of the stretch agrees better once that value is taken as
  /// given.
  std::optional<std::size_t> find_hidden_slip(std::size_t position, const JudgedStretch& whole) {
    const double distance = whole.judgement.distance;
    const bool is_blunt = is_discrete(whole);
    if (distance == 0 && !is_blunt) return std::nullopt;
    for (const std::size_t at : open_items_before(position)) {
      // The errors of rounded weights may even hide a large slip, which has no near candidate.
      std::vector<Match> suppositions = whole.judgement.has_doubts || is_blunt
                                            ? suppositions_for(items_[at], farthest_hidden_slip)
                                            : items_[at].rivals;
      suppositions.resize(std::min(suppositions.size(), judged_candidates));
      for (Match supposed : suppositions) {
        if (supposed.original == whole.stretch.result.original ||
            (!whole.judgement.has_quantised_weights &&
             !whole.stretch.original.contains(supposed.original)))
          continue;
        const JudgedStretch first = judged(supposed);
        const Judgement& own = first.judgement;
        // A large difference of which only rounding is left, as of a shift before a softmax, is
        // none.
        const bool has_vanished = !is_blunt && distance <= function_ulps * epsilon &&
                                  own.distance > function_ulps * distance;
        if (own.status != Judgement::Status::differs || has_vanished) continue;
        supposed.is_slip = true;
        matches_.add(supposed);
        const std::optional<JudgedStretch> rest = find_match(items_[position]);
        matches_.remove(supposed.converted);
        // Among the errors of rounded weights, a slip may even bring the result nearer.
        if (rest && (rest->judgement.distance < distance || are_twin_nodes(models_, first.stretch)))
          return accept_slip(at, best_supposition(at).value_or(supposed));
      }
    }
    return std::nullopt;
  }

  /// How many of the next items find a match once the one at `position` is taken as `supposed`.
  int count_witnesses(std::size_t position, Match supposed) {
    supposed.is_slip = true;
    matches_.add(supposed);
    std::vector<Id> added{supposed.converted};
    std::set<Id> followers{supposed.converted};
    for (const Step& step : converted_.graph().steps()) {
      if (std::ranges::any_of(step.operands, [&](Id id) { return followers.contains(id); }))
        followers.insert(step.result);
    }
    int count = 0;
    for (int asked = 0; const Item& item : std::span(items_).subspan(position + 1)) {
      // An output that only hands the supposed value on is a witness, wherever it comes.
      const bool is_view = item.output && converted_[item.value].root == supposed.converted;
      if (item.judged || !followers.contains(item.value) || (++asked > witnesses && !is_view))
        continue;
      const std::optional<JudgedStretch> found = find_match(item);
      if (!found) continue;
      // Any other value that only hands it on would match whatever that held.
      count += item.output || found->stretch.result.original != supposed.original ? 1 : 0;
      if (item.output) continue;
      matches_.add(found->stretch.result);
      added.push_back(item.value);
    }
    for (const Id id : added) matches_.remove(id);
    return count;
  }

  /// The supposition with the most witnesses, if any has one.
  std::optional<Match> best_supposition(std::size_t position) {
    std::optional<Match> best;
    for (int most = 0; const Match& each : suppositions_for(items_[position])) {
      const int count = count_witnesses(position, each);
      if (count > most) std::tie(best, most) = std::pair(each, count);
      if (most >= witnesses) break;
    }
    return best;
  }

  /// The slip is the first value after which the models agree again, once it is taken as given.
  std::optional<std::size_t> find_slip(std::size_t position) {
    for (const std::size_t at : open_items_before(position)) {
      if (std::exchange(items_[at].was_supposed, true)) continue;
      if (const std::optional<Match> best = best_supposition(at)) return accept_slip(at, *best);
    }
    return std::nullopt;
  }

  const ModelPair& models_;
  const ModelRun& converted_;
  std::vector<Item> items_;
  Matches matches_;
  std::set<Id> explained_;
  /// How far the latest search reached, if it found nothing.
  int searched_depth_ = 0;
  std::size_t searched_steps_ = 0;
};

}  // namespace

Alignment align(const ModelPair& models, const std::vector<Match>& inputs,
                const std::vector<Match>& outputs, const std::function<void(double)>& on_progress) {
  return Aligner(models, inputs, outputs).run(on_progress);
}

}  // namespace lockstep::fuzz
