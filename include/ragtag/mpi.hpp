// `rt::Mpi`: the ranks of an MPI job. Link MPI: the target `ragtag::mpi`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

// MPI's own C++ classes left the standard long ago, and need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#endif
#include <mpi.h>

#include <exception>

#include "ragtag/core/error.hpp"
#include "ragtag/core/ranks.hpp"

namespace RAGTAG_NAMESPACE {

/// The ranks of an MPI job, for `TrainOptions::ranks`. Without `mpirun` it is a single rank. Keep one for the whole
/// program.
class Mpi : public Ranks {
 public:
  /// Starts MPI, unless the program has.
  Mpi() {
    int started = 0;
    int level = MPI_THREAD_FUNNELED;
    if (has_ended()) detail::fail("MPI has ended, and cannot start again; keep one rt::Mpi for the whole program");
    MPI_Initialized(&started);
    owns_ = started == 0;
    // The loader's thread and the kernels' make no MPI call.
    if (owns_) check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level), "start");
    if (level < MPI_THREAD_FUNNELED) detail::fail("this build of MPI does not allow a program with threads");
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_), "start");
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(world_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine),
          "find its machine's ranks");
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_free(&machine);
  }

  /// Ends MPI, if this object started it. Ranks that are still at work get an error at their next call, and do not wait
  /// for ever. During an exception it leaves at once, and the launcher ends the job when this rank exits without
  /// `MPI_Finalize`.
  ~Mpi() override {
    if (has_ended() || !leave()) return;
    MPI_Comm_free(&world_);
    if (owns_) MPI_Finalize();
  }

  /// This process's number, from 0.
  int rank() const override { return rank_; }

  /// The number of processes.
  int size() const override { return size_; }

  /// An all-reduce: every rank gets the sum of all ranks' values, in place.
  void sum(std::span<float> values) override { sum(values, MPI_FLOAT); }

  /// An all-reduce: every rank gets the sum of all ranks' values, in place.
  void sum(std::span<double> values) override { sum(values, MPI_DOUBLE); }

  /// Gives every rank the bytes of rank 0.
  void broadcast(std::string& bytes) override {
    meet();
    std::uint64_t count = bytes.size();
    check(MPI_Bcast(&count, 1, MPI_UINT64_T, 0, world_), "broadcast");
    bytes.resize(count);
    in_pieces(std::span(bytes),
              [&](char* piece, int length) { check(MPI_Bcast(piece, length, MPI_BYTE, 0, world_), "broadcast"); });
  }

  /// This rank's number among those on its machine.
  int local_rank() const { return local_rank_; }

 protected:
  /// Comes before each collective call, and throws if a rank has left.
  void meet() {
    if (gone_ < 0) check(ask_who_leaves(-1), "reach the other ranks");
    if (gone_ >= 0) detail::fail("rank ", gone_, " has stopped while the others were at work, perhaps after an error");
  }

  /// Tells the others that this rank makes no more calls, unless an exception is under way. Returns whether all know
  /// that the job is over.
  bool leave() noexcept {
    if (has_ended()) return true;
    if (gone_ < 0 && std::uncaught_exceptions() <= exceptions_) ask_who_leaves(rank_);
    return gone_ >= 0;
  }

 private:
  /// A program that starts MPI itself may end it while this object lives. Hardly any call is allowed after that.
  static bool has_ended() noexcept {
    int ended = 0;
    MPI_Finalized(&ended);
    return ended != 0;
  }

  int ask_who_leaves(int own_answer) noexcept {
    return MPI_Allreduce(&own_answer, &gone_, 1, MPI_INT, MPI_MAX, world_);
  }

  static void check(int status, const char* action) {
    if (status == MPI_SUCCESS) return;
    char cause[MPI_MAX_ERROR_STRING]{};
    int length = 0;
    MPI_Error_string(status, cause, &length);
    detail::fail("MPI could not ", action, ": ", cause);
  }

  /// MPI counts in `int`.
  template <class T, class F>
  static void in_pieces(std::span<T> values, const F& f) {
    constexpr std::size_t piece = std::size_t{1} << 28U;
    for (std::size_t first = 0; first < values.size(); first += piece)
      f(&values[first], static_cast<int>(std::min(piece, values.size() - first)));
  }

  template <class T>
  void sum(std::span<T> values, MPI_Datatype type) {
    meet();
    in_pieces(values, [&](T* piece, int length) {
      check(MPI_Allreduce(MPI_IN_PLACE, piece, length, type, MPI_SUM, world_), "sum over the ranks");
    });
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int gone_ = -1;  // a rank that has left
  int exceptions_ = std::uncaught_exceptions();
  bool owns_ = false;
};

}  // namespace RAGTAG_NAMESPACE

#include "ragtag/core/restore_macros.hpp"
