// `LayerCall<E>`: what a layer class of your own is given, in typed form.
#pragma once

#include "ragtag/netdict/call.hpp"

namespace RAGTAG_NAMESPACE {

/// The class is first called on an empty batch, when the network is built. It must ask for all its options and
/// parameters then.
template <class E>
class LayerCall {
 public:
  explicit LayerCall(detail::net::Call<E>& call) : call_(call) {}

  /// The sources, joined and after dropout. The dims stand for the batch, the time, and the other axes.
  template <class... Ds>
  Tensor<E, Ds...> input() {
    return detail::net::tensor_of<E, Ds...>(call_.input(), "its input");
  }
  template <class... Ds>
  Tensor<E, Ds...> source(std::int64_t number) {
    check_not_negative("source", "the number", number);
    return detail::net::tensor_of<E, Ds...>(call_.sources(number + 1)[number], "its source");
  }

  double number(const char* option, double otherwise) { return call_.number(option, otherwise); }
  std::string word(const char* option, const std::string& otherwise) { return call_.word(option, otherwise); }
  std::int64_t n_out() { return call_.n_out(); }

  template <class... Ds, class... Sized>
  Tensor<E, Ds...> parameter(const std::string& name, Initializer initializer, const Size<Sized>&... sizes) {
    const detail::Shape shape = detail::Extents<Size<Sized>...>(sizes...).template shape<Ds...>();
    return detail::typed<Tensor<E, Ds...>>(name,
                                           call_.parameter_from(name, detail::sizes_of(shape), std::move(initializer)));
  }

  template <AnyTensor X>
  void set_output(const X& y) {
    output_ = detail::net::value_of<E>(y);
  }

  friend const detail::net::Value<E>& output_of(const LayerCall& call) { return call.output_; }

 private:
  detail::net::Call<E>& call_;
  detail::net::Value<E> output_;
};

}  // namespace RAGTAG_NAMESPACE
