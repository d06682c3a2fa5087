// Many small element-wise kernels of one kind as one launch, such as an optimiser's step for each parameter.
#pragma once

#include "ragtag/kernels/backend/batch.hpp"
#include "ragtag/kernels/device/rows.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Cuts several runs of values into chunks, each for one block.
template <class E>
class Chunks {
 public:
  static constexpr Int size = 16 * most_threads<E>;

  struct Table {
    In<E, Int> starts;  // for each run, the number of its first chunk
    Int runs;

    RAGTAG_FORMULA Int run_of(Int chunk) const { return segment_of(starts, runs, chunk); }
    RAGTAG_FORMULA Int first_value(Int run, Int chunk) const { return (chunk - starts[run]) * size; }
  };

  void add(Int values) { starts_.push_back(starts_.back() + ceil_div(values, size)); }
  Int count() const { return starts_.back(); }

  /// It lasts as long as this object.
  Table table() {
    uploaded_ = upload<E>(starts_);
    return {uploaded_.read(), starts_.size() - 1};
  }

 private:
  List<Int> starts_{0};
  Memory<E, Int> uploaded_;
};

template <class F>
struct BatchEntry {
  Int count;
  F f;
};

template <class E, class F>
struct RunBatch {
  typename Chunks<E>::Table chunks;
  In<E, BatchEntry<F>> entries;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const Int run = chunks.run_of(block.number());
    const BatchEntry<F> entry = entries[run];
    const Int first = chunks.first_value(run, block.number());
    const Int end = smaller(first + Chunks<E>::size, entry.count);
    for (Int i = first + block.thread(); i < end; i += block.size()) entry.f(Cell<Scalar<E>>{0, i, i});
  }
};

template <class E, class F>
struct BatchOf : KernelBatch::Kind {
  Chunks<E> chunks;
  List<BatchEntry<F>> entries;

  void launch() override {
    const auto table = upload<E>(entries);
    launch_blocks<E>(chunks.count(), most_threads<E>, RunBatch<E, F>{chunks.table(), table.read()});
  }
};

template <DeviceElement E, class F>
void add_to_batch(Backend<E>, KernelBatch& batch, int round, Int count, const F& f) {
  auto& own = batch.kind<BatchOf<E, F>>(round);
  own.chunks.add(count);
  own.entries.push_back({count, f});
}

template <class E>
struct SumChunkSquares {
  typename Chunks<E>::Table chunks;
  In<E, ValueRun<E>> runs;
  Out<E> sums;

  template <class Block>
  RAGTAG_FORMULA void operator()(const Block& block) const {
    const Int run = chunks.run_of(block.number());
    const ValueRun<E> values = runs[run];
    const Int first = chunks.first_value(run, block.number());
    const auto own = reduce_strided<Scalar<E>>(first + block.thread(), smaller(first + Chunks<E>::size, values.count),
                                               block.size(), Add{}, [&](Int i) { return Square{}(values.data[i]); });
    const Scalar<E> sum = block.reduce(own, Add{});
    if (block.thread() == 0) sums[block.number()] = sum;
  }
};

template <DeviceElement E>
PartialSums<E> sum_squares(const List<ValueRun<E>>& runs, In<E, ValueRun<E>> uploaded_runs) {
  Chunks<E> chunks;
  for (const ValueRun<E>& run : runs) chunks.add(run.count);
  PartialSums<E> sums{Memory<E>(chunks.count()), chunks.count()};
  launch_blocks<E>(chunks.count(), most_threads<E>,
                   SumChunkSquares<E>{chunks.table(), uploaded_runs, sums.values.write()});
  return sums;
}

}  // namespace RAGTAG_NAMESPACE::detail
