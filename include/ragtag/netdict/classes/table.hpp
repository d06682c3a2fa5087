// All layer classes. A new one is an entry in its family's file, and a row in docs/netdict-classes.md.
#pragma once

#include "ragtag/netdict/classes/attention.hpp"
#include "ragtag/netdict/classes/constants.hpp"
#include "ragtag/netdict/classes/cutting.hpp"
#include "ragtag/netdict/classes/indexing.hpp"
#include "ragtag/netdict/classes/loops.hpp"
#include "ragtag/netdict/classes/nesting.hpp"
#include "ragtag/netdict/classes/signals.hpp"
#include "ragtag/netdict/classes/sliding.hpp"
#include "ragtag/netdict/losses/table.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

RAGTAG_PER_MODULE inline const std::map<std::string, const LayerClass*>& layer_classes() {
  static const auto table = [] {
    using Family = std::span<const LayerClass>;
    std::map<std::string, const LayerClass*> all;
    for (const Family family : std::initializer_list<Family>{
             alignment_classes, attention_classes, constant_classes, cutting_classes, feature_classes, indexing_classes,
             loop_classes, nesting_classes, normalizing_classes, reducing_classes, scoring_classes, search_classes,
             shaping_classes, signal_classes, sliding_classes}) {
      for (const LayerClass& entry : family) all[entry.name] = &entry;
    }
    return all;
  }();
  return table;
}

}  // namespace RAGTAG_NAMESPACE::detail::net
