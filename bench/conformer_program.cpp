// A 12-block Conformer's training program, for its build time.
#include "common.hpp"

int main() {
  using Block = rt::ConformerLayer<Hidden, Heads, Wide>;
  auto model = rt::make(
      rt::ConvSubsampling<Features, Hidden>{} | rt::repeat(12, Block{}) | rt::Linear<Hidden, rt::WithBlank<Vocab>>{},
      rt::Seed{1});
  const auto audio = frames_of<Features>(batch_lengths(1, 2));
  const auto words = labels_for(batch_lengths());
  rt::AdamW optimizer;
  rt::Rng rng{rt::Seed{1}};
  for (int i = 0; i < 10; ++i) {
    rt::TrainStep step{rng};
    const auto loss = rt::mean(rt::ctc_loss(model(audio, over_time), words));
    optimizer.update(model, rt::clip_norm(step.gradients(loss), 5));
  }
  rt::save(model, "model.safetensors");
}
