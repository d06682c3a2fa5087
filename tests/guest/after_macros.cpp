// Our headers compile after the macros of <windows.h>, Qt and X11, and leave them as they were.
// `./run check platforms` does this with the real headers.
// NOLINTBEGIN(readability-identifier-naming)
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define near
#define far
#define small char
#define interface struct
#define slots
#define signals public
#define emit
#define forever for (;;)
#define Bool int
#define Status int
#define None 0L
#define Success 0
#define Always 2
#define True 1
#define False 0
// NOLINTEND(readability-identifier-naming)

#include <ragtag/audio.hpp>
#include <ragtag/benchmark.hpp>
#include <ragtag/dlpack.hpp>
#include <ragtag/generate.hpp>
#include <ragtag/hdf5.hpp>
#include <ragtag/json.hpp>
#include <ragtag/lora.hpp>
#include <ragtag/models/bert.hpp>
#include <ragtag/models/ctc_tokens.hpp>
#include <ragtag/models/llama.hpp>
#include <ragtag/models/loading.hpp>
#include <ragtag/models/recognizer.hpp>
#include <ragtag/models/sentence_embedder.hpp>
#include <ragtag/models/silero.hpp>
#include <ragtag/models/text_generator.hpp>
#include <ragtag/models/transcriber.hpp>
#include <ragtag/models/wav2vec2.hpp>
#include <ragtag/models/whisper.hpp>
#include <ragtag/netdict.hpp>
#include <ragtag/netdict_hdf5.hpp>
#include <ragtag/netdict_to_cpp.hpp>
#include <ragtag/ngram.hpp>
#include <ragtag/profile.hpp>
#include <ragtag/ragtag.hpp>
#include <ragtag/small.hpp>
#include <ragtag/speech.hpp>
#include <ragtag/subwords.hpp>
#include <ragtag/text.hpp>
#include <ragtag/tokenizer.hpp>
#include <ragtag/train.hpp>

#if !defined(min) || !defined(slots) || !defined(Status)
#error "a macro was not restored"
#endif

namespace {

struct Wide : ragtag::Dim<2> {};

struct Model {
  ragtag::Linear<Wide, Wide> layer;
  RAGTAG_MODULE(layer);
};

static_assert(ragtag::AnyModule<Model>);

}  // namespace
