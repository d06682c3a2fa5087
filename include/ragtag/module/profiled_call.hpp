// `ProfiledCall`: how a module tells a profile that its call runs.
#pragma once

#include "ragtag/core/timed_op.hpp"
#include "ragtag/module/module.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Its address stands for the type. It is not const, so that no linker merges two.
template <class T>
inline char type_marker = 0;

/// The same for a layer and for a class that derives from it. Anything but a module has an empty id.
template <class M>
ModuleId module_id([[maybe_unused]] const M& layer) {
  if constexpr (AnyModule<M>) {
    const ListedBy<M>& listed = layer;
    return {.address = &listed, .type = &type_marker<ListedBy<M>>};
  } else {
    return {};
  }
}

}  // namespace detail

/// A scope that marks a module's call, so that an `rt::ModelProfile` counts all that runs in it towards that module:
/// `const rt::ProfiledCall call(*this);`. Chains, `rt::apply` and `rt::call_stage` mark their stages themselves.
/// Without a profile it does nothing.
class ProfiledCall {
 public:
  /// A `layer` that is no member of the profiled model is passed over.
  template <class M>
  explicit ProfiledCall(const M& layer) : timed_(detail::module_id(layer)) {}

 private:
  detail::TimedModule timed_;
};

}  // namespace RAGTAG_NAMESPACE
