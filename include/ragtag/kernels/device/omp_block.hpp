// The block of block.hpp without a GPU. Its threads are fibers, each of which runs as far as it can before another
// starts, in an order that is shuffled at every barrier. Shared memory starts as NaNs. So a kernel that lacks a
// barrier, or reads what no thread has written, gives wrong results here too.
#pragma once

#include <ucontext.h>

#include <atomic>
#include <cmath>
#include <deque>
#include <memory>

#include "ragtag/core/function_ref.hpp"
#include "ragtag/core/random.hpp"
#include "ragtag/kernels/device/block.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Runs the threads of one block after another, on the calling thread.
class Fibers {
 public:
  static Fibers& of_this_thread() {
    static thread_local Fibers fibers;
    return fibers;
  }

  /// False if some threads wait for others that never come.
  bool run(int threads, std::size_t shared_bytes, Seed seed, FunctionRef<int> body) {
    body_ = body;
    shared_.assign(shared_bytes, std::byte{0xff});
    while (std::ssize(fibers_) < threads) fibers_.emplace_back();
    for (int thread = 0; thread < threads; ++thread) fiber(thread).restart(scheduler_);
    Rng rng(seed);
    for (;;) {
      for (int thread = 0; thread < threads; ++thread) ready_.push_back(thread);
      shuffle(ready_, rng);
      while (!ready_.empty()) run_next();
      if (all_are(State::ended, 0, threads)) return true;
      if (!all_are(State::at_barrier, 0, threads)) return false;
    }
  }

  void wait_for_block() { suspend(State::at_barrier); }

  /// For the thread's own group of so many neighbours.
  void wait_for_group(int size) {
    group_size_ = size;
    suspend(State::in_group);
  }

  std::byte* shared() { return shared_.data(); }

  /// Where a thread shows a value to the others, between two waits.
  const void*& shown_by(int thread) { return fiber(thread).shown; }

 private:
  enum class State : std::uint8_t { ready, at_barrier, in_group, ended };

  struct Fiber {
    static constexpr std::size_t stack_bytes = std::size_t{256} << 10U;

    std::unique_ptr<std::byte[]> stack{new std::byte[stack_bytes]};
    ucontext_t context{};
    State state = State::ready;
    const void* shown = nullptr;

    Fiber() { getcontext(&context); }

    void restart(ucontext_t& afterwards) {
      context.uc_stack.ss_sp = stack.get();
      context.uc_stack.ss_size = stack_bytes;
      context.uc_link = &afterwards;
      makecontext(&context, &start, 0);
      state = State::ready;
    }
  };

  static void start() {
    Fibers& self = of_this_thread();
    self.body_(self.running_);
    self.fiber(self.running_).state = State::ended;
  }

  Fiber& fiber(int thread) { return fibers_[static_cast<std::size_t>(thread)]; }

  bool all_are(State state, int first, int count) const {
    const auto begin = fibers_.begin() + first;
    return std::all_of(begin, begin + count, [&](const Fiber& each) { return each.state == state; });
  }

  void suspend(State state) {
    fiber(running_).state = state;
    swapcontext(&fiber(running_).context, &scheduler_);
  }

  /// A group that has met goes on at once, so that a swap does not stand in for a barrier.
  void run_next() {
    running_ = ready_.back();
    ready_.pop_back();
    swapcontext(&scheduler_, &fiber(running_).context);
    const int first = running_ / group_size_ * group_size_;
    if (fiber(running_).state != State::in_group || !all_are(State::in_group, first, group_size_)) return;
    for (int thread = first; thread < first + group_size_; ++thread) {
      fiber(thread).state = State::ready;
      ready_.push_back(thread);
    }
  }

  std::deque<Fiber> fibers_;  // a context must not move
  List<int> ready_;
  int running_ = 0;
  int group_size_ = 1;
  ucontext_t scheduler_{};
  FunctionRef<int> body_{};
  std::vector<std::byte> shared_;
};

class OmpBlock {
 public:
  /// They are slow to emulate, so only a test turns them on.
  RAGTAG_SHARED static bool& has_tensor_cores() {
    static bool are_emulated = false;
    return are_emulated;
  }

  OmpBlock(Fibers& fibers, Int number, int thread, int size)
      : fibers_(fibers), number_(number), thread_(thread), size_(size) {}

  Int number() const { return number_; }
  int thread() const { return thread_; }
  int size() const { return size_; }
  void barrier() const { fibers_.wait_for_block(); }

  template <class Shared>
  Shared& shared() const {
    return *reinterpret_cast<Shared*>(fibers_.shared());
  }

  template <class T, class Op>
  T reduce(T value, Op op) const {
    show(value);
    barrier();
    T total = shown_by<T>(0);
    for (int other = 1; other < size_; ++other) total = op(total, shown_by<T>(other));
    barrier();
    return total;
  }

  PrefixSum prefix_sum(int count) const {
    show(count);
    barrier();
    PrefixSum sum{};
    for (int other = 0; other < size_; ++other) {
      if (other == thread_) sum.before = sum.total;
      sum.total += shown_by<int>(other);
    }
    barrier();
    return sum;
  }

  template <class T>
  T swap_in_quad(const T& value, int distance) const {
    show(value);
    fibers_.wait_for_group(4);
    const T theirs = shown_by<T>(thread_ ^ distance);
    fibers_.wait_for_group(4);
    return theirs;
  }

  bool is_last_of(DevicePointer<unsigned> counter, Int blocks) const {
    barrier();
    const std::atomic_ref arrived(counter[0]);
    const bool is_last = thread_ == 0 && ++arrived == blocks;
    if (is_last) arrived = 0;
    return reduce(is_last, [](bool a, bool b) { return a || b; });
  }

  /// It ignores the same bits as a GPU, and rounds its sums towards zero as that does.
  void add_tf32_product(float (&sums)[2][2], const Tf32Factors& own) const {
    constexpr int warp = 32;
    const auto of_lane = [&](int lane) -> const Tf32Factors& {
      return shown_by<Tf32Factors>(thread_ / warp * warp + lane);
    };
    const auto value = [](std::uint32_t bits) { return double{float_of_bits(bits & 0xffffe000U)}; };
    show(own);
    fibers_.wait_for_group(warp);
    for (int i = 0; i < 4; ++i) {
      const int column = 2 * (thread_ % 4) + i % 2;
      float& sum = sums[i / 2][i % 2];
      double exact = sum;
      for (int k = 0; k < 8; ++k)
        exact += value(of_lane(thread_ % warp / 4 * 4 + k % 4).a[i / 2 + k / 4 * 2]) *
                 value(of_lane(4 * column + k % 4).b[k / 4]);
      sum = static_cast<float>(exact);
      if (std::abs(sum) > std::abs(exact)) sum = std::nextafter(sum, 0.0F);
    }
    fibers_.wait_for_group(warp);
  }

 private:
  template <class T>
  void show(const T& value) const {
    fibers_.shown_by(thread_) = &value;
  }
  template <class T>
  const T& shown_by(int thread) const {
    return *static_cast<const T*>(fibers_.shown_by(thread));
  }

  Fibers& fibers_;
  Int number_;
  int thread_, size_;
};

}  // namespace RAGTAG_NAMESPACE::detail
