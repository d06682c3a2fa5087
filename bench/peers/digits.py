"""`speech train`'s BLSTM in PyTorch: digits.py MANIFEST EPOCHS THREADS padded|packed PRECISION"""

import sys
import time
from pathlib import Path

import soundfile
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn


def stacked_log_mel(path: Path) -> Tensor:
    samples, rate = soundfile.read(path, dtype="float32")
    window = rate // 40
    size = 1 << (window - 1).bit_length()
    spectrum = torch.stft(
        torch.from_numpy(samples), size, rate // 100, window, torch.hann_window(window), return_complex=True
    )
    mels = torch.log1p(torch.linspace(0, rate / 2, size // 2 + 1) / 700)
    triangles = (1 - (41 * mels / mels[-1] - torch.arange(1, 41)[:, None]).abs()).relu()
    bands = nn.functional.instance_norm((triangles @ spectrum.abs().square() + 1e-8).log()[None])[0]
    return bands.T[: bands.shape[1] // 3 * 3].reshape(-1, 120)


def main(manifest: Path, epochs: int, threads: int, padded: bool, mixed: bool) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    numbers: dict[str, int] = {}
    audio, texts = [], []
    for line in manifest.read_text().splitlines():
        name, words = line.split("\t")
        audio.append(stacked_log_mel(manifest.parent / name))
        texts.append(torch.tensor([numbers.setdefault(word, len(numbers) + 1) for word in words.split()]))
    encoder, output = nn.LSTM(120, 128, 2, dropout=0.2, bidirectional=True), nn.Linear(256, len(numbers) + 1)
    parameters = [*encoder.parameters(), *output.parameters()]
    optimizer = torch.optim.Adam(parameters, 2e-3, fused=True)

    for epoch in range(epochs):
        start, losses = time.perf_counter(), []
        for batch in torch.randperm(len(audio)).split(16):
            lengths, labels = [len(audio[i]) for i in batch], [texts[i] for i in batch]
            x = nn.functional.dropout(rnn.pad_sequence([audio[i] for i in batch]), 0.2)
            with torch.autocast("cpu", enabled=mixed):
                y = encoder(x if padded else rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))[0]
                logits = output(y if padded else rnn.pad_packed_sequence(y)[0])
            scores = logits.float().log_softmax(2)
            loss = nn.functional.ctc_loss(scores, torch.cat(labels), lengths, [len(text) for text in labels])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1)
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1} loss {sum(losses) / len(losses):.4f} seconds {time.perf_counter() - start:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "padded", sys.argv[5] == "bfloat16")
