// Which dim of the logits holds the classes and which class is the blank: common to CTC and the transducer.
#pragma once

#include <optional>

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class D>
struct BlankTraits {
  using Labels = D;
  static constexpr bool has_blank = false;
};
template <DerivedDim D>
  requires std::is_base_of_v<WithBlank<First<typename D::Sources>>, D>
struct BlankTraits<D> {
  using Labels = First<typename D::Sources>;
  static constexpr bool has_blank = true;
};

/// Logits over Batch, time and the dim `Classes`. Without options, that dim must bring its own blank.
template <class Logits, class Classes, bool has_options>
struct CtcLogits {
  using Dims = DimsOf<Logits>;
  using Time = First<Without<Dims, Types<Batch, Classes>>>;
  using Ordered = Tensor<ElementOf<Logits>, Batch, Time, Classes>;
  using Check = All<
      Numbers<ElementOf<Logits>>, HasDims<Dims, Batch>, NotRagged<Classes>,
      Need<Dims::size == 3, expected_dims<dims<Batch, one_more_dim, Classes>, typename Dims::template Into<but_got>>>,
      Need<has_options || BlankTraits<Classes>::has_blank, ctc_needs_a_blank<WithBlank<Classes>, InputHas<Dims>>>>;
};

template <class Classes>
Label blank_of(std::string_view op, Int classes, std::optional<Int> chosen) {
  if (BlankTraits<Classes>::has_blank) {
    if (chosen && *chosen != classes - 1)
      fail(op, ": the blank of ", type_name<Classes>, " is its last class, ", classes - 1, ", not ", *chosen);
    chosen = classes - 1;
  }
  if (!chosen) fail(op, ": say which class of ", type_name<Classes>, " is the blank, as in {.blank = 0}");
  if (*chosen < 0 || *chosen >= classes)
    fail(op, ": the blank ", *chosen, " is outside ", type_name<Classes>, ", which has ", classes, " classes");
  return static_cast<Label>(*chosen);
}

/// The logits' dim that is the labels' classes, with a blank or without; void if there is none.
template <class Dims, class Vocab>
struct MatchingClasses;
template <class... Ds, class Vocab>
struct MatchingClasses<Types<Ds...>, Vocab> {
  using Type =
      First<Join<KeepIf<std::is_same_v<Ds, Vocab> || std::is_same_v<typename BlankTraits<Ds>::Labels, Vocab>, Ds>...>>;
};
template <class Labels>
using VocabOf = First<typename ElementTraits<ElementOf<Labels>>::ClassDims>;
template <class Logits, class Labels>
using ClassesFor = typename MatchingClasses<DimsOf<Logits>, VocabOf<Labels>>::Type;

template <class Logits, class Labels>
using HasClassesFor =
    All<LabelSequences<Labels>, Need<!std::is_void_v<ClassesFor<Logits, Labels>>,
                                     op_needs_dim<WithBlank<VocabOf<Labels>>, InputHas<DimsOf<Logits>>>>>;

/// The blank, after checking [batch, ..., classes] against the labels, which must not hold it.
template <class Classes, class LabelElement>
Label checked_blank(std::string_view op, const Shape& logits, const Array<Label>& labels, std::optional<Int> chosen) {
  check_same(op, logits[0], labels.shape[0]);
  check_same(op, logits.back(), Axis{{}, labels.classes + (std::is_same_v<Index<Classes>, LabelElement> ? 0 : 1)});
  const Label blank = blank_of<Classes>(op, logits.back().size, chosen);
  for (Int sequence = 0; sequence < labels.shape[0].size; ++sequence) {
    for (Int i = labels.shape.start(sequence); i < labels.shape.start(sequence + 1); ++i) {
      if (labels.read()[i] == blank) fail(op, ": the labels of sequence ", sequence, " contain the blank, ", blank);
    }
  }
  return blank;
}

}  // namespace RAGTAG_NAMESPACE::detail
