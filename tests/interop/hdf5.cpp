#include <ragtag/hdf5.hpp>

#include "support.hpp"

namespace {

struct Frames {
  Tensor<float, Batch, Time, A> data;
  Tensor<rt::Index<Any>, Batch, Time> classes;
  Tensor<rt::Index<Six>, Batch> word;
  RAGTAG_STATE(data, classes, word);
};

void check_contents(const rt::Corpus& corpus) {
  CHECK(corpus.names == std::vector<std::string>{"seq-0", "seq-1"});
  CHECK(corpus.streams.at("classes").labels == std::vector<std::string>{"a", "b", "c", "d"});
  const Frames both = rt::dataset_of<Frames>(corpus, {{"word", "words"}}).load({1, 0});
  CHECK(values_of(2 * both.data) == Values{0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1, 2, 3, 4, 5});
  CHECK(lists_of(both.classes) == Transcripts{{0, 1, 2}, {0, 1}});
  CHECK(rt::size<Any>(both.classes) == 4);
  CHECK(values_of(both.word) == Values{3, 2});
}

}  // namespace

TEST_CASE("RETURNN's data files are read, and written back") {
  const rt::Corpus corpus = rt::load_hdf5_corpus(fixture_file("returnn_data.hdf5"));
  check_contents(corpus);
  const ScratchFolder folder;
  rt::save_hdf5_corpus(corpus, folder / "copy");
  check_contents(rt::load_hdf5_corpus(folder / "copy"));

  const std::string bytes = folder.read("copy");
  CHECK_FAILS(rt::FileError, "cut is not a whole HDF5 file",
              rt::load_hdf5_corpus(folder.write("cut", bytes.substr(0, bytes.size() / 2))));
  CHECK_FAILS(rt::FileError, "No such file", rt::load_hdf5_corpus(folder / "absent"));
  const rt::Corpus uneven{corpus.names,
                          {{"x", rt::stream_of(rt::zeros<float, Batch, A, Time>(rt::Lengths<Time>{1, 2}))}}};
  CHECK_FAILS(rt::ShapeError, "only the first axis may differ", rt::save_hdf5_corpus(uneven, folder / "copy"));
  CHECK((folder.read("copy") == bytes));
}

TEST_CASE("what does not fit a data file is refused, and not clipped") {
  const ScratchFolder folder;
  const auto save = [&](double value, bool integers, const std::string& name = "a") {
    const rt::DataStream one{.sequences = 1,
                             .shape = [](std::int64_t) { return std::vector<std::int64_t>{1}; },
                             .read = [=](std::int64_t, std::span<double> out) { out[0] = value; },
                             .integers = integers};
    rt::save_hdf5_corpus({{name}, {{"data", one}}}, folder / "file", "a test");
  };
  save(2147483647, true);
  CHECK_FAILS(rt::Error, "file: inputs holds 3e+09, which does not fit a 32-bit integer", save(3e9, true));
  CHECK_FAILS(rt::Error, "holds 0.5, which does not fit", save(0.5, true));
  CHECK_FAILS(rt::Error, "holds 1e+300, which does not fit a 32-bit float", save(1e300, false));
  CHECK_FAILS(rt::Error, "a zero byte", save(1, false, {'a', '\0', 'b'}));
  Values kept(1);
  rt::load_hdf5_corpus(folder / "file").streams.at("data").read(0, kept);
  CHECK(kept == Values{2147483647});
  CHECK(rt::load_hdf5_origin(folder / "file") == "a test");
  CHECK(rt::load_hdf5_origin(fixture_file("returnn_data.hdf5")).empty());
}

TEST_CASE("a data file is written part by part, with the names of its inputs") {
  const ScratchFolder folder;
  const rt::Corpus corpus = rt::load_hdf5_corpus(fixture_file("returnn_data.hdf5"));
  rt::Corpus first = rt::no_longer_than(corpus, "data", 2);
  first.streams["data"].labels = {"x", "y", "z"};
  rt::Hdf5CorpusWriter writer(folder / "parts");
  writer.add(first);
  CHECK_FAILS(rt::Error, "other streams than the first", writer.add({}));
  writer.add(corpus);
  CHECK_FALSE(std::filesystem::exists(folder / "parts"));
  writer.finish();

  const rt::Corpus read = rt::load_hdf5_corpus(folder / "parts");
  CHECK(read.names == std::vector<std::string>{"seq-0", "seq-0", "seq-1"});
  CHECK(read.streams.at("data").labels == first.streams["data"].labels);
  CHECK(lists_of(rt::dataset_of<Frames>(read, {{"word", "words"}}).load({0, 1, 2}).classes) ==
        Transcripts{{0, 1}, {0, 1}, {0, 1, 2}});
}
