#include <ragtag/xtensor.hpp>

#include "support.hpp"

TEST_CASE("a tensor comes from any xtensor expression") {
  const xt::xarray<int, xt::layout_type::column_major> grid{{1, 2, 3}, {4, 5, 6}};
  const auto x = rt::from_xtensor<float, Any, A>(grid * 2);
  CHECK(rt::size<Any>(x) == 2);
  CHECK(values_of(x) == Values{2, 4, 6, 8, 10, 12});
  CHECK(values_of(rt::from_xtensor<double, Batch, Time, Any>(grid, rt::Lengths<Time>{0, 2})) ==
        Values{1, 2, 3, 4, 5, 6});
  CHECK(values_of(rt::from_xtensor<rt::Index<Wide>, C, A>(grid)) == Values{1, 2, 3, 4, 5, 6});
  CHECK_FAILS(rt::ShapeError, "the shape is [2,3], but the tensor is [A 3, C 2]", rt::from_xtensor<float, A, C>(grid));
  CHECK_FAILS(rt::ShapeError, "expected 1 axes", rt::from_xtensor<float, Any>(grid));
}

TEST_CASE("views of a tensor and of a sequence copy nothing") {
  Tensor<float, Batch, Time, C> x{{1, 2, 3, 4, 5, 6}, rt::Lengths<Time>{1, 2}};
  CHECK(rt::as_xtensor(x).data() == x.values().data());
  CHECK(rt::as_xtensor(x)(2, 0) == 5);
  CHECK(rt::as_xtensor(x, 1).data() == x.values(1).data());
  CHECK((rt::as_xtensor(x, 1) == xt::xarray<float>{{3, 4}, {5, 6}}));
  const auto before = x;
  rt::edit_as_xtensor(x)(0, 1) = 9;
  CHECK(x.values()[1] == 9);
  CHECK(before.values()[1] == 2);
}

TEST_CASE("half precision goes both ways, and files are decoded as xtl does it") {
  const auto halves = rt::to_half(Tensor<float, A>{1, 0.1F, 65504});
  CHECK(values_of(rt::from_xtensor<float, A>(halves)) == Values{1, 0.0999755859375, 65504});
  Values ours, theirs;
  for (unsigned bits = 0; bits < 65536; ++bits) {
    ours.push_back(rt::detail::from_half(static_cast<std::uint16_t>(bits)));
    theirs.push_back(static_cast<float>(std::bit_cast<xtl::half_float>(static_cast<std::uint16_t>(bits))));
  }
  check_close(ours, theirs, 0);
}

TEST_CASE("a value that does not fit its new type is an error") {
  const ScratchFolder folder;
  const auto file_of = [&]<class T>(T value) {
    return folder.write("x.npy", xt::dump_npy(xt::xarray<T>{0, 1, value}));
  };
  CHECK(values_of(rt::load_npy<int, A>(file_of(std::int64_t{-2'147'483'648}))) == Values{0, 1, -2'147'483'648});
  CHECK_FAILS(rt::FileError, "x.npy holds 3000000000, which does not fit a 32-bit integer",
              rt::load_npy<int, A>(file_of(std::int64_t{3'000'000'000})));
  CHECK_FAILS(rt::FileError, "holds 18446744073709551615", rt::load_npy<int, A>(file_of(~std::uint64_t{0})));
  CHECK_FAILS(rt::FileError, "holds 1e+300, which does not fit a 32-bit float", rt::load_npy<float, A>(file_of(1e300)));
  CHECK(values_of(rt::load_npy<float, A>(file_of(-inf))) == Values{0, 1, -inf});

  for (const double value : {3e9, 0.5, nan_value})
    CHECK_FAILS(rt::Error, "does not fit a 32-bit integer", rt::from_xtensor<int, A>(xt::xarray<double>{0, 1, value}));
  CHECK_FAILS(rt::Error, "does not fit a 32-bit float", rt::from_xtensor<float, A>(xt::xarray<double>{0, 1, 1e300}));

  CHECK_FAILS(rt::Error, "holds 70000, which is too large for F16", rt::to_half(Tensor<float, A>{0, 1, 70'000}));
  // The second is just above the middle of two halves, and on it as a float.
  const auto halves = rt::to_half(Tensor<double, A>{-inf, 1 + 0x1p-11 + 0x1p-40, 65'519});
  CHECK(values_of(rt::from_xtensor<float, A>(halves)) == Values{-inf, 1 + 0x1p-10, 65'504});
}

// NOLINTBEGIN(bugprone-use-after-move): a container that is refused keeps its values
TEST_CASE("a container that is moved in keeps its address, unless it must be reordered") {
  xt::xarray<float> grid{{1, 2}, {3, 4}, {5, 6}};
  const float* const address = grid.data();
  CHECK_FAILS(rt::ShapeError, "the shape is [3,2]", rt::from_xtensor<float, C, A>(std::move(grid)));
  CHECK(rt::from_xtensor<float, A, C>(grid).values().data() != address);
  const auto x = rt::from_xtensor<float, Batch, Time, Any>(std::move(grid), rt::Lengths<Time>{1, 2});
  CHECK(x.values().data() == address);
  CHECK(rt::to_string(x) == "[Batch 2, Time {1, 2}, Any 2] {1, 2, 3, 4, 5, 6}");

  xt::xtensor<float, 1> row{1, 2, 3};
  const float* const first = row.data();
  CHECK(Tensor<float, A>{std::move(row)}.values().data() == first);

  using Columns = xt::xarray<float, xt::layout_type::column_major>;
  CHECK(values_of(rt::from_xtensor<float, C, Any>(Columns{{1, 2}, {3, 4}})) == Values{1, 2, 3, 4});
}
// NOLINTEND(bugprone-use-after-move)

TEST_CASE("containers and contiguous views are borrowed") {
  const xt::xarray<float> grid{{1, 2}, {3, 4}, {5, 6}};
  CHECK(rt::borrow<Batch, Time, Any>(grid, rt::Lengths<Time>{3}).values().data() == grid.data());
  const auto rows = rt::borrow<Any, C>(xt::view(grid, xt::range(1, 3), xt::all()));
  CHECK(rows.values().data() == grid.data() + 2);
  CHECK(rt::to_string(rows) == "[Any 2, C 2] {3, 4, 5, 6}");
  CHECK_FAILS(rt::ShapeError, "the shape [3] has the strides [2]; copy it with rt::from_xtensor",
              rt::borrow<A>(xt::view(grid, xt::all(), 1)));
}

TEST_CASE("arrays become a batch with a length along each ragged dim") {
  const std::vector<xt::xarray<float>> images{xt::xarray<float>{{1, 2}, {3, 4}}, xt::xarray<float>{{5, 6, 7}}};
  const auto x = rt::from_sequences<float, Batch, Time, Keys>(images);
  CHECK(rt::to_string(x) == "[Batch 2, Time {2, 1}, Keys {2, 3}] {1, 2, 3, 4, 5, 6, 7}");
  CHECK(rt::to_xtensor(x, 1) == images[1]);
  CHECK_FAILS(rt::ShapeError, "no sequence 2 in a batch of 2", rt::to_xtensor(x, 2));
  CHECK_FAILS(rt::ShapeError, "Any has size 2, but 3 in sequence 1",
              rt::from_sequences<float, Batch, Time, Any>(images));
  CHECK_FAILS(rt::ShapeError, "the shape of sequence 0 is [2,2]", rt::from_sequences<float, Batch, Time>(images));
}

TEST_CASE("to_xtensor owns its values") {
  const auto array = rt::to_xtensor(Tensor<float, Batch, Time, C>{{1, 2, 3, 4, 5, 6}, rt::Lengths<Time>{1, 2}});
  CHECK((array == xt::xarray<float>{{1, 2}, {3, 4}, {5, 6}}));
  CHECK(rt::to_xtensor(Tensor<float>{7})() == 7);
}

TEST_CASE("a padded array that comes with lengths is pointed to from_padded") {
  const rt::Lengths<Time> lengths{3, 1};
  const auto padded = xt::xarray<float>::from_shape({2, 3, 2});
  const auto rows = xt::xarray<float>::from_shape({6, 2});
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", rt::from_xtensor<float, Batch, Time, C>(padded, lengths));
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", rt::from_xtensor<float, Batch, Time, C>(rows, lengths));
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", rt::borrow<Batch, Time, C>(padded, lengths));
}
