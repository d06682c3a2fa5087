#include "support.hpp"

#ifdef TEST_ON_POSIX
namespace {

/// Pages that fault at any access, until some are opened.
class Pages {
 public:
  explicit Pages(std::size_t bytes)
      : bytes_(bytes), start_(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    REQUIRE(start_ != MAP_FAILED);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(start_, bytes_); }

  std::span<float> floats() const { return {static_cast<float*>(start_), bytes_ / sizeof(float)}; }
  void open(std::size_t bytes, int access) { REQUIRE(mprotect(start_, bytes, access) == 0); }

 private:
  std::size_t bytes_;
  void* start_;
};

}  // namespace

TEST_CASE("borrowing a gigabyte touches none of it") {
  const Pages pages(std::size_t{1} << 30U);
  const auto x = rt::borrow<Batch, Time, B>(pages.floats(), rt::Lengths<Time>{1 << 25, 1 << 25});
  CHECK(x.values().data() == pages.floats().data());
  CHECK(x.values(1).data() == pages.floats().data() + (1 << 27));
}

TEST_CASE("ops neither write to borrowed values nor read beyond them") {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  Pages pages(2 * page);
  const std::span<float> values = pages.floats().first(page / sizeof(float)).last(3 * Wide::extent);
  pages.open(page, PROT_READ | PROT_WRITE);
  for (float next = 0; float& value : values) value = next++ / 8;
  pages.open(page, PROT_READ);

  const rt::Lengths<Time> lengths{2, 1};
  const auto borrowed = [&] { return rt::borrow<Batch, Time, Wide>(values, lengths); };
  const Tensor<float, Batch, Time, Wide> own{values, lengths};
  const auto layer = rt::make(rt::Linear<Wide, A>{}, seed);
  CHECK(values_of(borrowed() + 1) == values_of(own + 1));
  CHECK(values_of(rt::softmax<Wide>(borrowed())) == values_of(rt::softmax<Wide>(own)));
  CHECK(values_of(layer(borrowed())) == values_of(layer(own)));
  CHECK(values_of(gradient_of(layer, borrowed())) == values_of(gradient_of(layer, own)));

  auto edited = borrowed();
  edited.edit()[1] = 9;
  CHECK(edited.values()[1] == 9);
  CHECK(values[1] == 0.125F);
}
#endif

TEST_CASE("a parameter and a stream's state keep nothing that was borrowed") {
  std::vector<float> values{1, 2, 3};
  rt::Param<float, A> weight;
  weight = rt::borrow<A>(values);
  rt::StreamBuffer buffer;
  buffer.keep_last(rt::borrow<Batch, Time>(values, rt::Lengths<Time>{3}), rt::over<Time>, 3);
  values[0] = 9;
  CHECK(values_of(weight) == Values{1, 2, 3});
  const Tensor<float, Batch, Time> next{{4}, rt::Lengths<Time>{1}};
  CHECK(values_of(buffer.prepend(next, rt::over<Time>)) == Values{1, 2, 3, 4});
}

TEST_CASE("a borrowed result of values() is kept alive") {
  const auto x = rt::borrow<A>(Tensor<double, A>{1, 2, 3}.values());
  const Tensor<double, A> next{7, 8, 9};  // it would get the same buffer
  CHECK(values_of(x) == Values{1, 2, 3});
}

TEST_CASE("borrowed values must be as many as the tensor holds") {
  const int values[]{1, 2, 3, 4};
  CHECK(values_of(rt::borrow<B>(values)) == Values{1, 2, 3, 4});
  CHECK_FAILS(rt::ShapeError, "holds 3 values, but 4 were given", rt::borrow<A>(values));
  CHECK_FAILS(rt::ShapeError, "rt::from_padded", rt::borrow<Batch, Time>(values, rt::Lengths<Time>{2, 1}));
}
