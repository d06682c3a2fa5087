#include "ranks.hpp"

#include <cstdlib>
#include <stdexcept>

#if defined(SPEECH_NCCL)
#include <ragtag/nccl.hpp>
#elif defined(SPEECH_MPI)
#include <ragtag/mpi.hpp>
#endif

std::unique_ptr<ragtag::Ranks> speech::join_ranks([[maybe_unused]] bool on_gpus) {
  // Starting MPI takes a moment and may open ports, which a plain run should not.
  bool launched = false;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"})
    launched = launched || std::getenv(name) != nullptr;
  if (!launched) return std::make_unique<ragtag::Ranks>();
#ifdef SPEECH_NCCL
  if (on_gpus) return std::make_unique<ragtag::Nccl>();
#endif
#ifdef SPEECH_MPI
  return std::make_unique<ragtag::Mpi>();
#else
  throw std::runtime_error("this build has no MPI; with Open MPI installed, `./run speech` makes one");
#endif
}
