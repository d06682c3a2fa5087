// Element-wise functions. Each takes a tensor, works inside `rt::fuse`, and is a stage of a network.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/kernels/formulas/activations.hpp"

namespace RAGTAG_NAMESPACE {

/// An activation as a layer's option. (It is declared before the functions, or g++ says that its names shadow them.)
enum class Activation : std::uint8_t { relu, gelu };
/// x itself. Like each function below, it keeps the dims.
inline constexpr Elementwise<detail::Unchanged> identity{};

/// |x|
inline constexpr auto abs = detail::function<detail::Abs>();
/// The cosine, of radians.
inline constexpr auto cos = detail::function<detail::Cos>();
/// e^x
inline constexpr auto exp = detail::function<detail::Exp>();
/// The natural logarithm.
inline constexpr auto log = detail::function<detail::Log>();
/// The sine, of radians.
inline constexpr auto sin = detail::function<detail::Sin>();
/// The square root.
inline constexpr auto sqrt = detail::function<detail::Sqrt>();
/// x^2
inline constexpr auto square = detail::function<detail::Square>();

/// x if x > 0, else exp(x) - 1
inline constexpr auto elu = detail::function<detail::Elu>();
/// x P(X < x) for a standard normal X: the exact GELU.
inline constexpr auto gelu = detail::function<detail::Gelu>();
/// GELU's approximation by tanh.
inline constexpr auto gelu_tanh = detail::function<detail::GeluTanh>();
/// x if x > 0, else 0.01 x
inline constexpr auto leaky_relu = detail::function<detail::LeakyRelu>();
/// log(sigmoid(x)), without overflow.
inline constexpr auto log_sigmoid = detail::function<detail::LogSigmoid>();
/// max(x, 0)
inline constexpr auto relu = detail::function<detail::Relu>();
/// The scaled ELU of self-normalising networks.
inline constexpr auto selu = detail::function(detail::Elu{1.6732632423543772848, 1.0507009873554804934});
/// 1 / (1 + exp(-x))
inline constexpr auto sigmoid = detail::function<detail::Sigmoid>();
/// x sigmoid(x), also called swish.
inline constexpr auto silu = detail::function<detail::Silu>();
/// log(1 + exp(x)), without overflow.
inline constexpr auto softplus = detail::function<detail::Softplus>();
/// x / (1 + |x|)
inline constexpr auto softsign = detail::function<detail::Softsign>();
/// The hyperbolic tangent.
inline constexpr auto tanh = detail::function<detail::Tanh>();

/// x if x > 0, else slope x
constexpr auto leaky_relu_with(double slope) { return detail::function(detail::LeakyRelu{slope}); }
/// x if x > 0, else alpha (exp(x) - 1)
constexpr auto elu_with(double alpha) { return detail::function(detail::Elu{alpha}); }

/// The larger of two tensors, or of a tensor and a number, element by element. A NaN wins, and a tie shares the
/// gradient.
inline constexpr detail::BinaryFunction<detail::Maximum> maximum{};
/// The smaller of the two, as `rt::maximum` gives the larger.
inline constexpr detail::BinaryFunction<detail::Minimum> minimum{};
/// a^b element by element. Either may be a number.
inline constexpr detail::BinaryFunction<detail::Power> pow{};

}  // namespace RAGTAG_NAMESPACE
