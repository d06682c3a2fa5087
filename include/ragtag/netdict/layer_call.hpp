// `LayerCall<E>`: what a layer class of your own is given, in typed form.
#pragma once

#include "ragtag/netdict/build/call.hpp"
#include "ragtag/netdict/value.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail::net {

/// What is behind a `LayerCall`: the layer as it is built, or as it runs.
template <class E>
class OwnLayer {
 public:
  Value<E> output;

  OwnLayer() = default;
  OwnLayer(const OwnLayer&) = delete;
  OwnLayer& operator=(const OwnLayer&) = delete;
  virtual ~OwnLayer() = default;

  virtual Options& options() = 0;
  virtual Int n_out() = 0;
  /// `make` adds the value to the graph. The same `request` finds it when the layer runs.
  virtual Value<E> fetch(const std::string& request, const std::function<Var(Call&)>& make) = 0;
};

}  // namespace detail::net

/// The class is first called on an empty batch, when the network is built. It must ask for all its options, inputs and
/// parameters then.
template <class E>
class LayerCall {
 public:
  /// Only the library makes one.
  explicit LayerCall(detail::net::OwnLayer<E>& layer) : layer_(layer) {}

  /// The sources, joined and after dropout. The dims stand for the batch, the time, and the other axes.
  template <class... Ds>
  Tensor<E, Ds...> input() {
    return fetch<Ds...>("its input", [](detail::net::Call& call) { return call.input(); });
  }
  /// One of the sources, counted from 0.
  template <class... Ds>
  Tensor<E, Ds...> source(std::int64_t number) {
    check_not_negative("source", "the number", number);
    return fetch<Ds...>(detail::text("source ", number),
                        [number](detail::net::Call& call) { return call.sources(number + 1)[number]; });
  }

  /// An option of the layer.
  double number(const char* option, double otherwise) { return layer_.options().number(option, otherwise); }
  /// An option of the layer.
  std::string word(const char* option, const std::string& otherwise) {
    return layer_.options().word(option, otherwise);
  }
  /// As stated, or the target's size.
  std::int64_t n_out() { return layer_.n_out(); }

  /// A parameter, which is saved as "LAYER/name". Give the sizes of its run-time dims.
  template <class... Ds, class... Sized>
  Tensor<E, Ds...> parameter(const std::string& name, Initializer initializer, const Size<Sized>&... sizes) {
    const detail::Shape shape = detail::Extents<Size<Sized>...>(sizes...).template shape<Ds...>();
    return fetch<Ds...>("parameter " + name, [&](detail::net::Call& call) {
      return call.parameter_from(name, detail::sizes_of(shape), initializer);
    });
  }

  /// Numbers of `E`, or labels.
  template <AnyTensor X>
  void set_output(const X& y) {
    layer_.output = detail::net::value_of<E>(y);
  }

 private:
  template <class... Ds>
  Tensor<E, Ds...> fetch(const std::string& request, const std::function<detail::net::Var(detail::net::Call&)>& make) {
    return detail::net::tensor_of<E, Ds...>(layer_.fetch(request, make), request);
  }

  detail::net::OwnLayer<E>& layer_;
};

namespace detail::net {

template <class E>
using ClassFunction = std::function<void(LayerCall<E>&)>;

/// A class of the program's has no dim rule, so an empty batch shows what it gives.
template <class E>
class OwnLayerProbe final : public OwnLayer<E> {
 public:
  explicit OwnLayerProbe(Call& call) : call_(call) {}

  Var build(const std::string& kind, const ClassFunction<E>& function) {
    const Inference inference;
    LayerCall<E> typed_call(*this);
    function(typed_call);
    if (!this->output.numbers) fail("the class '", kind, "' set no output");
    Layout layout = this->output.layout;
    for (const int axis : layout.ragged()) {
      const auto* const same = std::ranges::find(lengths_, this->output.numbers.shape[axis].lengths, &Known::lengths);
      layout.dims[axis] =
          (same != lengths_.end() ? same->axis : call_.graph.new_axis(Role::other)).as(layout[axis].role);
    }
    if (layout.has(Role::batch) && batch_) layout.dims[0] = *batch_;
    return call_.graph.add(op::OwnClass{kind, call_.spec, requests_, n_out_}, inputs_, layout, call_.graph.stepwise());
  }

  Options& options() override { return call_; }
  Int n_out() override { return n_out_ = call_.n_out(); }

  Value<E> fetch(const std::string& request, const std::function<Var(Call&)>& make) override {
    const Var x = inputs_.emplace_back(make(call_));
    requests_.push_back(request);
    if (x->has(Role::batch)) batch_ = (*x)[0];
    List<Axis> axes;
    for (const Dimension& each : x->dims) {
      const bool has_lengths = each.is_ragged() && x->has(Role::batch);
      axes.push_back({"an axis", larger(each.size, 0), has_lengths ? lengths_of(each) : LengthList()});
    }
    return {*x, filled<E>(Shape(std::move(axes)), 0)};
  }

 private:
  struct Known {
    Dimension axis;
    LengthList lengths;
  };

  LengthList lengths_of(const Dimension& axis) {
    const auto* const same =
        std::ranges::find_if(lengths_, [&](const Known& known) { return known.axis.name == axis.name; });
    return same != lengths_.end() ? same->lengths : lengths_.emplace_back(Known{axis, share({})}).lengths;
  }

  Call& call_;
  std::vector<std::string> requests_;
  List<Var> inputs_;
  List<Known> lengths_;
  std::optional<Dimension> batch_;
  Int n_out_ = 0;
};

template <class E>
class OwnLayerRun final : public OwnLayer<E> {
 public:
  OwnLayerRun(const op::OwnClass& op, const Node& node, const List<Array<E>>& inputs)
      : op_(op), node_(node), inputs_(inputs), options_(&op.options, "a layer") {}

  Array<E> run(const ClassFunction<E>& function) {
    LayerCall<E> typed_call(*this);
    function(typed_call);
    if (!this->output.numbers) fail("the class '", op_.kind, "' set no output");
    if (this->output.layout.described() != node_.outputs[0]->described())
      fail<ShapeError>("it gave ", this->output.layout.described(), ", but on an empty batch ",
                       node_.outputs[0]->described());
    return this->output.numbers;
  }

  Options& options() override { return options_; }
  Int n_out() override { return op_.n_out > 0 ? op_.n_out : options_.size("n_out"); }

  Value<E> fetch(const std::string& request, const std::function<Var(Call&)>&) override {
    const Int number = std::ranges::find(op_.requests, request) - op_.requests.begin();
    if (number == inputs_.size()) fail("it did not ask for ", request, " when the network was built");
    return {*node_.inputs[number], inputs_[number]};
  }

 private:
  const op::OwnClass& op_;
  const Node& node_;
  const List<Array<E>>& inputs_;
  Options options_;
};

}  // namespace detail::net
}  // namespace RAGTAG_NAMESPACE
