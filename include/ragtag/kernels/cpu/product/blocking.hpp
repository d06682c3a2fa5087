// The matrix product c = a b, blocked for the caches as by Goto and van de Geijn (2008), in the terms of BLIS (Van Zee
// and van de Geijn, 2015). The depth is the side that is summed over. From the outermost loop in:
//
//   part    rows of c by a block of its columns     split_product: a thread's task is one part or several
//   pass    a range of the depth (BLIS's kc)        run_part: the block of b takes at most half of `Set::cache_bytes`
//   band    48 rows                                 run_band: fetched first, unless a is read in place
//   strip   6 rows (mr)                             these rows of a stay in the L1 cache
//   tile    6 rows by 2 or 4 vectors (nr)           micro_kernel: the sums stay in registers
//
// Layout: b is packed into panels that are as wide as a tile, each [depth][column], so the micro-kernel reads it in one
// stream. A weight matrix is packed once, and keeps that form until it changes. Unlike BLIS, a row-major a is read in
// place.
//
// The first pass starts from the bias, unless the product accumulates, and later ones from c. After the last, the
// epilogue (an activation) runs on each strip while that is in cache. Each result is summed in one order, whatever the
// thread count.
#pragma once

#include "ragtag/kernels/cpu/product/table.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// So many multiply-adds take as long as one element of a light kernel.
inline constexpr Int multiply_adds_per_element = 8;

/// How a product is cut: into strips of rows, and blocks of whole panels that stay in the second-level cache.
struct ProductCuts {
  Int rows, columns, depth;
  Int strip_rows, panel, panels_per_block;
};

/// Shares a product among the threads. Calls `run` on parts that are no wider than a block.
RAGTAG_CORE void split_product(const ProductCuts& cuts, FunctionRef<Region> run) {
  const Int work = larger(cuts.rows, 4) * cuts.columns * cuts.depth / multiply_adds_per_element;
  const Int threads = threads_for(work);
  const Int panels = ceil_div(cuts.columns, cuts.panel);
  const Int strips = ceil_div(cuts.rows, cuts.strip_rows);
  Int blocks = strips == 1 ? 1 : ceil_div(panels, larger(cuts.panels_per_block, 1));  // one strip reads b only once
  // A small product has a task for each thread. Those split the longer side, and so the larger factor.
  const bool is_large = threads > 1 && strips > 1 && work > 64 * work_per_task * threads;
  if (!is_large && cuts.columns > cuts.rows) blocks = smaller(panels, round_up(blocks, threads));
  const auto first_column_of = [=, panel = cuts.panel, columns = cuts.columns](Int block) {
    return smaller(panels * block / blocks * panel, columns);
  };

  // A tall product goes by slabs of rows, whose parts of a and c stay in the last cache from block to block and from
  // pass to pass. Each slab reads b anew, which costs it about as much as one more strip.
  constexpr Int slab_strips = 128;
  if (strips >= 8 * threads * slab_strips) {
    const Int slab = slab_strips * cuts.strip_rows;
    const auto run_slab = [=](Int task) {
      for (Int block = 0; block < blocks; ++block) {
        run({.first_row = task * slab,
             .last_row = smaller((task + 1) * slab, cuts.rows),
             .first_column = first_column_of(block),
             .last_column = first_column_of(block + 1)});
      }
    };
    return run_tasks(ceil_div(cuts.rows, slab), threads, run_slab);
  }

  // A unit is one strip of one block. A large product has ever smaller tasks, so that threads end together even if one
  // core is slower.
  const Int units = blocks * strips;
  const Int tasks = smaller(is_large ? 6 * threads : threads, units);
  const auto first_unit_of = [=](Int task) {
    const Int remaining = units * (tasks - task) / tasks;
    return units - (is_large ? remaining * (tasks - task) / tasks : remaining);
  };
  // Captures are by value: each reference that another core has to follow is a cache miss of a tenth of a microsecond.
  parallel_tasks(tasks, [=](Int task) {
    const Int end = first_unit_of(task + 1);
    for (Int unit = first_unit_of(task); unit < end;) {
      const Int block = unit / strips;
      const Int first_strip = unit % strips;
      const Int last_strip = smaller(strips, first_strip + end - unit);
      run({.first_row = first_strip * cuts.strip_rows,
           .last_row = smaller(last_strip * cuts.strip_rows, cuts.rows),
           .first_column = first_column_of(block),
           .last_column = first_column_of(block + 1)});
      unit += last_strip - first_strip;
    }
  });
}

/// A packed right factor with the kernels that read its layout.
template <class T, class B = T>
struct PackedFactor {
  const B* data;
  const MicroKernels<T, B>* tiles;
};

/// A left factor that is not read in place, such as a transposed one or a convolution's patches.
template <class T>
struct LeftFactor {
  /// Copies a region of it, whose columns are the depth, into the view; or points the view at where it lies.
  FunctionRef<const Region&, MatrixView<T>&> fetch{};
  /// Whether the view lies [depth][band_rows], and not by rows.
  bool is_transposed = false;
};

template <class T, class B>
class BlockedProduct {
 public:
  BlockedProduct(const Product<T>& product, LeftFactor<T> a, PackedFactor<T, B> b, RegionKernel<T> epilogue)
      : product_(product), a_(a), b_(b), epilogue_(epilogue) {
    // A pass is so deep that a tile's rows of a take 12 kB of the first-level cache for each 512 kB of the second.
    // Each block copies a transposed a anew, so there passes are shallow and blocks are wide.
    const Int row_bytes = a.is_transposed ? 1024 : b_.tiles->cache_bytes / 256;
    passes_ = larger(1, ceil_div(product_.depth, row_bytes / Int{sizeof(T)}));
    pass_depth_ = ceil_div(product_.depth, passes_);
  }

  void run() const {
    const Int block_bytes = b_.tiles->cache_bytes / 2;
    const Int panel_bytes = pass_depth_ * b_.tiles->panel * Int{sizeof(T)};
    split_product({.rows = product_.rows,
                   .columns = product_.columns,
                   .depth = product_.depth,
                   .strip_rows = tile_rows,
                   .panel = b_.tiles->panel,
                   .panels_per_block = block_bytes / larger(panel_bytes, 1)},
                  [&](Region part) {
                    // A single row finishes a few panels before it starts others, and so reads b in long streams.
                    const Int step =
                        product_.rows == 1 && passes_ > 1 ? panels_of_one_row * b_.tiles->panel : part.columns();
                    for (const Int end = part.last_column; part.first_column < end; part.first_column += step) {
                      part.last_column = smaller(part.first_column + step, end);
                      run_part(part);
                    }
                  });
  }

 private:
  /// Rows that are whole pages apart fall into the same sets of the first-level cache. A copy of them pays if enough
  /// panels read it.
  bool crowds_cache(const Region& part) const {
    return bytes_for<T>(product_.a.stride) % 4096 == 0 && part.rows() >= tile_rows &&
           part.columns() >= 6 * b_.tiles->panel;
  }

  void run_part(const Region& part) const {
    // Long rows are fetched a strip at a time, to stay in the first-level cache. An odd number of cache lines between
    // them spreads them over its sets.
    const bool is_copied = a_.fetch || crowds_cache(part);
    const bool by_rows = is_copied && !a_.is_transposed;
    const Int rows = by_rows && pass_depth_ > 128 ? tile_rows : band_rows;
    const Int row_stride = round_up(pass_depth_, 32) + 16;
    Memory<T> fetched = is_copied ? Memory<T>(rows * row_stride) : Memory<T>();
    const MatrixView<T> scratch{
        .data = fetched.write(), .row_stride = by_rows ? row_stride : 1, .column_stride = by_rows ? 1 : band_rows};
    for (Int pass = 0; pass < passes_; ++pass) {
      for (Int row = part.first_row; row < part.last_row; row += rows) {
        const Region band{.first_row = row,
                          .last_row = smaller(row + rows, part.last_row),
                          .first_column = part.first_column,
                          .last_column = part.last_column};
        run_band(band, pass * pass_depth_, scratch);
      }
    }
  }

  /// A region of a: in `scratch` if there is one, unless a fetch finds it elsewhere.
  MatrixView<const T> left_factor(const Region& region, MatrixView<T> scratch) const {
    const MatrixView<const T> in_place = view_of(product_.a).from(region.first_row, region.first_column);
    if (scratch.data == nullptr) return in_place;
    if (a_.fetch) a_.fetch(region, scratch);
    for (Int i = 0; !a_.fetch && i < region.rows(); ++i)
      HostMemory::copy(scratch.row(i), in_place.row(i), bytes_for<T>(region.columns()));
    return scratch.to_read();
  }

  void run_band(const Region& band, Int first_k, MatrixView<T> scratch) const {
    const Int depth = smaller(pass_depth_, product_.depth - first_k);
    const Int panel = b_.tiles->panel;
    const MatrixView<const T> a = left_factor({.first_row = band.first_row,
                                               .last_row = band.last_row,
                                               .first_column = first_k,
                                               .last_column = first_k + depth},
                                              scratch);
    const Panels<B> b{.data = b_.data + band.first_column * product_.depth + first_k * panel,
                      .step = panel * product_.depth};
    const auto c =
        MatrixView<T>{.data = product_.c, .row_stride = product_.c_stride}.from(band.first_row, band.first_column);
    const auto bias = MatrixView<const T>{.data = product_.bias}.from(0, band.first_column);
    const MatrixView<const T> initial = product_.accumulate || first_k > 0 ? c.to_read() : bias;
    const Int rows_in_view = scratch.data == nullptr ? product_.rows - band.first_row : band.rows();
    const bool runs_epilogue = epilogue_ && first_k + depth == product_.depth;

    for (Int done = 0, rows = 0; done < band.rows(); done += rows) {
      rows = next_tile_rows(band.rows() - done);
      b_.tiles->multiply({.rows = rows,
                          .columns = band.columns(),
                          .depth = depth,
                          .a = a.from(done),
                          .b = b,
                          .initial = initial.from(done),
                          .c = c.from(done),
                          .rows_beyond = rows_in_view - done - rows});
      const Int row = band.first_row + done;
      if (runs_epilogue)
        epilogue_({product_.rows, product_.columns}, Region{.first_row = row,
                                                            .last_row = row + rows,
                                                            .first_column = band.first_column,
                                                            .last_column = band.last_column});
    }
  }

  Product<T> product_;  // a copy, which the threads reach with one miss less
  LeftFactor<T> a_;
  PackedFactor<T, B> b_;
  RegionKernel<T> epilogue_;
  Int passes_, pass_depth_;
};

/// The product's own `b` is not read, nor is its `a` if that is fetched; else it must not be transposed. `epilogue`
/// runs on each strip of the result while that is in the first-level cache.
template <class T, class B>
void multiply_packed(const Product<T>& product, LeftFactor<T> a, PackedFactor<T, B> b, RegionKernel<T> epilogue) {
  BlockedProduct<T, B>(product, a, b, epilogue).run();
}

}  // namespace RAGTAG_NAMESPACE::detail
