// Which dim of CTC logits holds the classes and which class is the blank: common to the loss and decoding.
#pragma once

#include <optional>

#include "ragtag/tensor/tensor.hpp"

namespace ragtag::detail {

template <class D>
struct BlankTraits {
  using Labels = D;
  static constexpr bool has_blank = false;
};
template <DerivedDim D>
  requires std::is_base_of_v<WithBlank<typename D::Base>, D>
struct BlankTraits<D> {
  using Labels = typename D::Base;
  static constexpr bool has_blank = true;
};

/// Logits over Batch, time and the dim `Classes`. Without options, that dim must bring its own blank.
template <class Logits, class Classes, bool has_options>
struct CtcLogits {
  using Dims = DimsOf<Logits>;
  using Time = First<Without<Dims, Types<Batch, Classes>>>;
  using Ordered = Tensor<ElementOf<Logits>, Batch, Time, Classes>;
  using Check = All<
      Numbers<ElementOf<Logits>>, Has<Dims, Batch>, NotRagged<Classes>,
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

}  // namespace ragtag::detail
