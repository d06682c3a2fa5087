// Writes the files that check.py reads with other people's readers. usage: interop_files FOLDER
#include <ragtag/netdict_hdf5.hpp>

#include "dims.hpp"

RAGTAG_NET(extern, float);

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  const Tensor<float, Batch, Time, C> frames{{0, 1, 2, 3, 4, 5}, rt::Lengths<Time>{1, 2}};
  const Tensor<rt::Index<B>, Batch, Words> words{{3, 1, 2}, rt::Lengths<Words>{3, 0}};

  for (const int first_step : {0, 2}) {  // the second takes step 2 back, as a resumed run does
    rt::EventWriter events(folder, first_step);
    if (first_step == 0) events.scalar("loss \"\xc3\xa9\"", 0.5, 1);
    events.scalar("loss \"\xc3\xa9\"", first_step == 0 ? 9 : -0.25, 2);
    const rt::ImageSummaries summaries(events, 300);
    if (first_step == 2) rt::ImageSummary{"attention"}(frames);
  }
  rt::save_png(
      Tensor<float, Any, rt::Twin<Any>>{rt::arange<float, Any>(rt::Size<Any>{90000}).values(), rt::Size<Any>{300}},
      folder + "/ramp.png");
  rt::save_hdf5_corpus(
      {{"first", "zw\xc3\xb6lf"}, {{"data", rt::stream_of(frames)}, {"classes", rt::stream_of(words)}}},
      folder + "/data.hdf5");

  const rt::NetDict dict(
      R"({"a": {"class": "linear", "n_out": 1}, "output": {"class": "softmax", "from": ["a", "data"], "loss": "ce"}})",
      {{"data", rt::DataKey::frames(2)}, {"classes", rt::DataKey::labels(2)}});
  auto net = rt::make(rt::Net<float>(dict), rt::Seed{1});
  net.set_parameter("output/W", Tensor<float, Any, C>{{0, 1, 2, 3, 4, 5}, rt::Size<Any>{3}});
  rt::save_hdf5_model(net, folder + "/model.hdf5", {.epoch = 3, .update_step = 40});
}
