// A plug-in that trains with threads, and holds a model in a static object. It compiles against release 0.1 too.
#include <ragtag/ragtag.hpp>

namespace rt = ragtag;

namespace {

struct Wide : rt::Dim<64> {};

const auto& layer() {
  static const auto made = rt::make(rt::Linear<Wide, Wide>{}, rt::Seed{1});
  return made;
}

}  // namespace

/// The gradient of a sum with respect to a weight, which for inputs of 1 is the number of rows.
extern "C"
#ifdef _WIN32
    __declspec(dllexport)
#else
    [[gnu::visibility("default")]]
#endif
    double
    process(int rows) {
  rt::set_threads(2);
  rt::Tape tape;
  const auto y = layer()(rt::ones<float, rt::Batch, Wide>(rt::Size<rt::Batch>{rows}));
  return tape.gradients(rt::sum(y))[layer().weight].values()[0];
}
