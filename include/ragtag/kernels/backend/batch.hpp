// Work on many small arrays, such as all of a model's parameters. The CPU takes them one by one, and a device all at
// once.
#pragma once

#include <memory>

#include "ragtag/core/function_ref.hpp"
#include "ragtag/kernels/backend/kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Element-wise kernels that may wait until `collect` ends. Their memory must last until then. Those of one round do
/// not depend on each other, and rounds run in the order of their numbers.
class KernelBatch {
 public:
  /// The kernels of one type and round, which a device runs in one launch.
  struct Kind {
    int round = 0;
    const void* type = nullptr;

    virtual ~Kind() = default;
    virtual void launch() = 0;
  };

  /// f(at) for each of `count` values.
  template <class E, class F>
  void add(Int count, const F& f, int round = 0) {
    add_to_batch(Backend<E>{}, *this, round, count, f);
  }

  /// Keeps a kernel's memory until the batch ends.
  void keep(const Storage& storage) { kept_.push_back(storage); }

  /// Calls `add_all`, and launches what it has added. That happens even if it throws, as on the CPU.
  RAGTAG_CORE void collect(FunctionRef<> add_all) {
    try {
      add_all();
    } catch (...) {
      launch();
      throw;
    }
    launch();
  }

  template <class Of>
  Of& kind(int round) {
    static char type = 0;
    for (const auto& known : kinds_) {
      if (known->type == &type && known->round == round) return static_cast<Of&>(*known);
    }
    auto* place = &kinds_.emplace_back(new Of);
    (*place)->round = round;
    (*place)->type = &type;
    for (; place != kinds_.begin() && place[-1]->round > round; --place) place->swap(place[-1]);
    return static_cast<Of&>(**place);
  }

 private:
  void launch() {
    for (const auto& kind : std::exchange(kinds_, {})) kind->launch();
  }

  List<std::unique_ptr<Kind>> kinds_;  // by round
  List<Storage> kept_;
};

template <HostElement T, class F>
void add_to_batch(Backend<T>, KernelBatch&, int, Int count, const F& f) {
  for_each(flat<T>(count), f);
}

template <class E>
struct ValueRun {
  In<E> data;
  Int count;
};

/// Values that are yet to be added up.
template <class E>
struct PartialSums {
  Memory<E> values;
  Int count;
};

/// Of the squares of all values. The second argument is the same list in the backend's memory.
template <HostElement T>
PartialSums<T> sum_squares(const List<ValueRun<T>>& runs, In<T, ValueRun<T>>) {
  PartialSums<T> sums{Memory<T>(runs.size()), runs.size()};
  for (Int i = 0; i < runs.size(); ++i)
    reduce_rows(flat<T>(runs[i].count), Add{}, formula(Square{}, cells(runs[i].data)), sums.values.write() + i);
  return sums;
}

}  // namespace RAGTAG_NAMESPACE::detail
