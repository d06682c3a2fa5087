// Nothing is lost when `speech train` is killed, runs out of disk, or loses a rank.
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "program.hpp"

namespace {

const std::string training =
    "train train.tsv --hidden 32 --batch 4 --epochs 12 --average 2 --checkpoint-seconds 0.01 --threads 1 --out ";

class Child {
 public:
  Child(const ScratchFolder& folder, const std::string& arguments, const std::string& launcher = "") {
    std::filesystem::remove(folder / "stdout");
    const std::string command = command_in(folder, SPEECH_PROGRAM, arguments, "exec " + launcher);
    const char* const words[] = {"sh", "-c", command.c_str(), nullptr};
    REQUIRE(posix_spawnp(&pid, "sh", nullptr, nullptr, const_cast<char**>(words), environ) == 0);
  }

  pid_t pid = 0;

  /// Its exit status, or minus the signal that ended it.
  int wait() const {
    int status = 0;
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
};

void wait_for_an_epoch(const ScratchFolder& folder) {
  for (int tries = 0;
       tries < 60'000 && !(std::filesystem::exists(folder / "stdout") && contains(folder.read("stdout"), "epoch"));
       ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

struct Trainings {
  ScratchFolder folder;
  rt::Rng rng{seed};
  double seconds = 0;

  Trainings() {
    write_set(folder, "train", 40, rng);
    const rt::Progress clock("", 0, "");
    REQUIRE(speech(folder, training + "unbroken").succeeded);
    seconds = clock.seconds();
  }

  /// The checkpoint remembers the options.
  void check_resumes(const std::string& command = "train train.tsv --out ") {
    const Outcome resumed = speech(folder, command + "broken --resume");
    REQUIRE_MESSAGE(resumed.succeeded, resumed.errors);
    CHECK((folder.read("broken/model.safetensors") == folder.read("unbroken/model.safetensors")));
    for (const auto& entry : std::filesystem::directory_iterator(folder / "broken"))
      CHECK(entry.path().extension() != ".tmp");
    std::filesystem::remove_all(folder / "broken");
  }
};

}  // namespace

TEST_CASE_FIXTURE(Trainings, "after kill -9 at any moment, training resumes to the same bytes") {
  for (int kills = 0; kills < 24;) {
    for (int again = 0; again < 3; ++again) {
      const Child child(folder, training + "broken --resume");
      std::this_thread::sleep_for(std::chrono::duration<double>(seconds * rng.uniform() / 2));
      kill(child.pid, SIGKILL);
      const int status = child.wait();
      REQUIRE_MESSAGE((status == -SIGKILL || status == 0), folder.read("stderr"));
      kills += status == -SIGKILL ? 1 : 0;
    }
    check_resumes(training);
  }
}

TEST_CASE_FIXTURE(Trainings, "a run with --bf16 keeps it, and resumes to the same bytes") {
  const bool available = rt::MixedPrecision::available();
  const std::string in_float32 = folder.read("unbroken/model.safetensors");
  const Outcome unbroken = speech(folder, training + "unbroken --bf16");
  REQUIRE_MESSAGE(unbroken.succeeded, unbroken.errors);
  CHECK(contains(unbroken.errors, "has no bfloat16") == !available);
  CHECK((folder.read("unbroken/model.safetensors") != in_float32) == available);

  const Child child(folder, training + "broken --bf16");
  wait_for_an_epoch(folder);
  kill(child.pid, SIGINT);
  REQUIRE(child.wait() == 130);
  check_resumes();

  check_message(speech(folder, "eval unbroken train.tsv --bf16").out, "WER");
  check_message(speech(folder, "eval unbroken train.tsv --bf16 --device cuda").errors, "this build has no CUDA");
  REQUIRE(speech(folder, "train train.tsv --out unbroken --resume --epochs 13 --bf16=false").succeeded);
  CHECK(rt::load_metadata(folder / "unbroken/checkpoint.safetensors").at("ragtag.train.options.mixed_precision") ==
        "false");
}

TEST_CASE_FIXTURE(Trainings, "Ctrl-C saves and exits, and a full disk loses nothing") {
  const Child child(folder, training + "broken");
  wait_for_an_epoch(folder);
  kill(child.pid, SIGINT);
  REQUIRE(child.wait() == 130);
  check_message(folder.read("stderr"), "go on with --resume");
  CHECK(speech(folder, "eval broken train.tsv").succeeded);

  const std::string saved = folder.read("broken/checkpoint.safetensors");
  const Outcome full = speech(folder, training + "broken --resume", "trap '' XFSZ && ulimit -f 64 &&");
  CHECK_FALSE(full.succeeded);
  check_message(full.errors, "cannot write broken/");
  CHECK((folder.read("broken/checkpoint.safetensors") == saved));
  check_message(speech(folder, training + "broken --resume --seed 2").errors, "seed was '1', and is now '2'");
  check_resumes();

  const std::string finished = folder.read("unbroken/model.safetensors");
  const Child repeated(folder, training + "unbroken --seed 2");
  wait_for_an_epoch(folder);
  kill(repeated.pid, SIGINT);
  REQUIRE(repeated.wait() == 130);
  CHECK((folder.read("unbroken/model.safetensors") == finished));
}

TEST_CASE("fine-tuning goes on when a rank has no recording" * doctest::skip(sizeof(MPIRUN) == 1)) {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 5, rng);
  std::filesystem::copy(fixture_file("tiny_wav2vec2"), folder / "base");
  const Outcome tuned = speech(folder, "train train.tsv --from base --out tuned --layers 1 --epochs 1", MPIRUN " -n 2");
  CHECK_MESSAGE(tuned.succeeded, tuned.errors);
}

TEST_CASE("a dead rank ends the job, with its checkpoint whole" * doctest::skip(sizeof(MPIRUN) == 1)) {
  const ScratchFolder folder;
  rt::Rng rng{seed};
  write_set(folder, "train", 41, rng);
  REQUIRE(speech(folder, training + "unbroken", MPIRUN " -n 2").succeeded);
  const Child job(folder, training + "broken",
                  MPIRUN R"( -n 2 sh -c 'echo $$ >"pid$OMPI_COMM_WORLD_RANK$PMI_RANK"; exec "$0" "$@"')");
  wait_for_an_epoch(folder);
  kill(std::stoi(folder.read("pid1")), SIGKILL);
  CHECK(job.wait() != 0);
  // Rank 1 sees an empty folder, as it would on another machine, and gets the options from rank 0.
  REQUIRE(speech(folder, "train train.tsv --threads 1 --resume --out",
                 MPIRUN R"sh( -n 2 sh -c 'exec "$0" "$@" "broken$(echo $OMPI_COMM_WORLD_RANK$PMI_RANK | tr -d 0)"')sh")
              .succeeded);
  CHECK((folder.read("broken/model.safetensors") == folder.read("unbroken/model.safetensors")));
}
