#include <csignal>

#include "toy_task.hpp"

TEST_CASE("a checkpoint holds the optimiser's options") {
  const ScratchFolder folder;
  ToyModel model = ToyModel::make(false);
  rt::Rng rng{seed};
  rt::Adam changed, fresh;
  changed.options = {.learning_rate = 0.25, .beta1 = 0.5, .beta2 = 0.75, .epsilon = 0.125, .weight_decay = 0.1};
  rt::save_checkpoint(model, changed, rng, folder / "c");
  rt::load_checkpoint(model, fresh, rng, folder / "c");
  const rt::AdamOptions& o = fresh.options;
  CHECK(Values{fresh.learning_rate(), o.beta1, o.beta2, o.epsilon, o.weight_decay} ==
        Values{0.25, 0.5, 0.75, 0.125, 0.1});
}

TEST_CASE("statistics and weights that are not finite never replace a checkpoint") {
  const ScratchFolder folder;
  ToyBatch data = toy_batch(2);
  ToyModel model = ToyModel::make(true);
  const Values before = model.values();
  const auto overflowing = [](const ToyModel& m, const ToyBatch& part, rt::Losses<double>& losses) {
    (*m.norm)(m.first(part.frames * 1e160));  // its result is NaN, so the loss does without it
    losses.add("loss", m.first(part.frames));
  };
  CHECK_FAILS(rt::Error, "the statistic 'norm.running_var' is not finite", ToyRun(model, data, {}, overflowing));
  CHECK((model.values() == before));

  rt::Adam optimizer;
  rt::Rng rng{seed};
  rt::save_checkpoint(model, optimizer, rng, folder / "c");
  const std::string good = folder.read("c");
  data.frames.edit()[0] = nan_value;
  rt::TrainStep step{rng};
  optimizer.update(model, step.gradients(rt::mean(rt::cross_entropy(model(data), data.labels))));
  CHECK_FAILS(rt::Error, "'first.weight' holds NaN", rt::save_checkpoint(model, optimizer, rng, folder / "c"));
  CHECK((folder.read("c") == good));
}

TEST_CASE("a checkpoint's parts change together, or not at all") {
  const ScratchFolder folder;
  const auto file = folder / "checkpoint";
  const ToyBatch data = toy_batch(3);
  const auto two_steps = [&](ToyModel& model, rt::Adam& optimizer, rt::Rng& rng) {
    for (int i = 0; i < 2; ++i) {
      rt::TrainStep step{rng};
      optimizer.update(model, step.gradients(rt::mean(rt::cross_entropy(model(data), data.labels))));
    }
  };
  ToyModel model = ToyModel::make(true, 0.3), resumed = ToyModel::make(true, 0.3);
  rt::Adam optimizer{{.learning_rate = rt::cosine_decay(0.1, 4)}}, other = optimizer;
  rt::Rng rng{seed}, other_rng{rt::Seed{7}};
  two_steps(model, optimizer, rng);
  rt::save_checkpoint(model, optimizer, rng, file, {{"note", "two"}});
  two_steps(model, optimizer, rng);

#ifdef TEST_ON_POSIX
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit half{std::filesystem::file_size(file) / 2, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &half);
  const std::string failure = message_of([&] { rt::save_checkpoint(model, optimizer, rng, file); });
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  check_message(failure, "cannot write");
#endif

  ToyModel unfit = ToyModel::make(false);
  CHECK_FAILS(rt::FileError, "unused: norm.", rt::load_checkpoint(unfit, other, other_rng, file));
  CHECK((other.steps() == 0 && other_rng.draws() == 0));
  rt::Sgd sgd;
  CHECK_FAILS(rt::FileError, "was trained with Adam, not Sgd", rt::load_checkpoint(resumed, sgd, other_rng, file));
  rt::load(resumed, file);
  CHECK(rt::load_checkpoint(resumed, other, other_rng, file).at("note") == "two");
  two_steps(resumed, other, other_rng);
  CHECK((resumed.values() == model.values()));
}
