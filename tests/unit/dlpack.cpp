#include <ragtag/dlpack.hpp>

#include "support.hpp"

namespace {

/// Another library's array of 3 x 2 values, after one that is skipped.
template <class Managed = DLManagedTensor>
struct Producer {
  float values[7]{0, 1, 2, 3, 4, 5, 6};
  std::int64_t shape[2]{3, 2};
  std::int64_t strides[2]{2, 1};
  int deletions = 0;
  Managed managed{};

  Producer() {
    managed.dl_tensor = {.data = values,
                         .device = {.device_type = kDLCPU, .device_id = 0},
                         .ndim = 2,
                         .dtype = {.code = kDLFloat, .bits = 32, .lanes = 1},
                         .shape = shape,
                         .strides = strides,
                         .byte_offset = sizeof(float)};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; };
  }
};

Values sizes_of(const DLTensor& tensor) { return {tensor.shape, tensor.shape + tensor.ndim}; }

}  // namespace

TEST_CASE("an imported tensor reads the producer's memory, and frees it once") {
  Producer producer;
  SUBCASE("with strides") {}
  SUBCASE("without strides") { producer.managed.dl_tensor.strides = nullptr; }
  auto x = rt::from_dlpack<float, Batch, Time, Any>(&producer.managed, rt::Lengths<Time>{1, 2});
  CHECK(x.values().data() == producer.values + 1);
  CHECK(rt::to_string(x) == "[Batch 2, Time {1, 2}, Any 2] {1, 2, 3, 4, 5, 6}");
  auto copy = x;
  x = {};
  CHECK(producer.deletions == 0);
  copy.edit()[0] = 9;
  CHECK(producer.values[1] == 1);
  CHECK(producer.deletions == 1);
}

TEST_CASE("an import that does not fit is refused with its cause, and freed") {
  const auto refuses = [](const char* cause, void (*change)(DLTensor&)) {
    Producer producer;
    change(producer.managed.dl_tensor);
    CHECK_FAILS(rt::Error, cause, rt::from_dlpack<float, Any, C>(&producer.managed));
    CHECK(producer.deletions == 1);
  };
  refuses("expected float32, but got float64", [](DLTensor& x) { x.dtype.bits = 64; });
  refuses("but got int32", [](DLTensor& x) { x.dtype.code = kDLInt; });
  refuses("but got float32 in 4 lanes", [](DLTensor& x) { x.dtype.lanes = 4; });
  refuses("on the host, but they are on CUDA device 0", [](DLTensor& x) { x.device.device_type = kDLCUDA; });
  refuses("expected 2 axes, but the shape is [3]", [](DLTensor& x) { x.ndim = 1; });
  refuses("no shape", [](DLTensor& x) { x.shape = nullptr; });
  refuses("the shape is [3,1], but the tensor is [Any 3, C 2]", [](DLTensor& x) { x.shape[1] = 1; });
  refuses("negative size -1", [](DLTensor& x) { x.shape[0] = -1; });
  refuses("the shape [3,2] has the strides [0,1]", [](DLTensor& x) { x.strides[0] = 0; });
  refuses("not aligned to 4 bytes", [](DLTensor& x) { x.byte_offset = 2; });
  refuses("its data is null", [](DLTensor& x) { x.data = nullptr; });

  Producer padded;
  CHECK_FAILS(rt::ShapeError, "rt::from_padded",
              rt::from_dlpack<float, Batch, Time>(&padded.managed, rt::Lengths<Time>{2, 1, 1}));
  CHECK_FAILS(rt::Error, "the pointer is null", rt::from_dlpack<float, A>(static_cast<DLManagedTensor*>(nullptr)));
}

TEST_CASE("labels and masks are checked as they come in") {
  const auto ids = [] { return rt::to_dlpack(Tensor<std::int64_t, A>{1, 0, 3}); };
  CHECK(values_of(rt::from_dlpack<rt::Index<B>, A>(ids())) == Values{1, 0, 3});
  CHECK_FAILS(rt::ShapeError, "label 3 at position 2 is outside A", rt::from_dlpack<rt::Index<A>, A>(ids()));
  CHECK_FAILS(rt::Error, "expected a mask of bool8 or float32", rt::from_dlpack<rt::Mask<float>, A>(ids()));
  CHECK(values_of(rt::from_dlpack<rt::Mask<float>, C>(rt::to_dlpack(Tensor<rt::Mask<float>, C>{1, 0}))) ==
        Values{1, 0});
}

TEST_CASE("a tensor that is moved out keeps its address, and comes back with its lengths") {
  const rt::Lengths<Time> lengths{1, 2};
  Tensor<float, Batch, Time, C> x{{1, 2, 3, 4, 5, 6}, lengths};
  const float* const address = x.values().data();
  DLManagedTensor* const frames = rt::to_dlpack(std::move(x));
  CHECK(frames->dl_tensor.data == address);
  CHECK(sizes_of(frames->dl_tensor) == Values{3, 2});
  CHECK(frames->dl_tensor.strides[0] == 2);
  CHECK(rt::from_dlpack<float, Batch, Time, C>(frames, lengths).values().data() == address);

  DLManagedTensor* const flat = rt::to_dlpack(Tensor<float, Batch, C, Time>{{1, 2, 3, 4, 5, 6}, lengths});
  CHECK(sizes_of(flat->dl_tensor) == Values{6});
  CHECK(rt::from_dlpack<float, Batch, C, Time>(flat, lengths).values(1)[0] == 3);
  CHECK(rt::item(rt::from_dlpack<float>(rt::to_dlpack(Tensor<float>{7}))) == 7);
  CHECK(rt::size<Any>(rt::from_dlpack<float, Any>(rt::to_dlpack(rt::zeros<float, Any>(rt::Size<Any>{0})))) == 0);
}

TEST_CASE("a consumer's write reaches no other tensor, and no stale packed weights are used") {
  auto layer = rt::make(rt::Linear<C, One>{}, seed);
  layer.weight = Tensor<float, One, C>{1, 2};
  const Tensor<float, A, C> x{1, 0, 0, 1, 1, 1};
  const Values before = values_of(layer(x));
  DLManagedTensor* const weights = rt::to_dlpack(layer.weight);
  static_cast<float*>(weights->dl_tensor.data)[0] = 5;
  CHECK(values_of(layer.weight) == Values{1, 2});
  CHECK(values_of(layer(x)) == before);
  layer.weight = rt::from_dlpack<float, One, C>(weights);
  check_close(layer(x), {before[0] + 4, before[1], before[2] + 4});
}

#ifdef DLPACK_MAJOR_VERSION
TEST_CASE("versioned exports say whether they are copies or read-only") {
  Tensor<float, A> x{1, 2, 3};
  DLManagedTensorVersioned* const view = rt::as_dlpack(x);
  CHECK(view->version.major == 1);
  CHECK(view->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(view->dl_tensor.data == x.values().data());

  DLManagedTensorVersioned* const copy = rt::to_dlpack_versioned(x);
  const void* const address = copy->dl_tensor.data;
  CHECK(copy->flags == DLPACK_FLAG_BITMASK_IS_COPIED);
  auto own = rt::from_dlpack<float, A>(copy);
  CHECK(own.edit().data() == address);

  x.edit()[0] = 9;
  CHECK(values_of(rt::from_dlpack<float, A>(view)) == Values{1, 2, 3});
}

TEST_CASE("another major version is refused, and freed") {
  Producer<DLManagedTensorVersioned> producer;
  producer.managed.version = {.major = 2, .minor = 0};
  CHECK_FAILS(rt::Error, "is of DLPack 2.0", rt::from_dlpack<float, A, C>(&producer.managed));
  CHECK(producer.deletions == 1);
}
#endif
