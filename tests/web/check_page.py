"""usage: check_page.py SITE. Drives the page in headless Chromium, with a model that calls a chirp "long one"."""

import functools
import http.server
import shutil
import sys
import threading
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
CHIRP = FIXTURES / "chirp15000.wav"

DROP = """
const transfer = new DataTransfer();
transfer.items.add(new File([new Uint8Array(arguments[1])], arguments[0]));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: transfer, bubbles: true}));
"""
COLOURS = """
const canvas = document.getElementById("spectrogram");
const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
return new Set(new Uint32Array(image.data.buffer)).size;
"""


def check(page: webdriver.Chrome) -> None:
    def wait_for(text: str) -> None:
        status = page.find_element(By.ID, "status")
        try:
            WebDriverWait(page, 60, 0.05).until(lambda _: text in status.text)
        finally:
            print(status.text)

    def drop(name: str, data: bytes) -> None:
        page.execute_script(DROP, name, list(data))

    def rows() -> list[list[str]]:
        return [row.text.split() for row in page.find_elements(By.CSS_SELECTOR, "#words tr")]

    wait_for("Drop a model")
    drop("early.wav", CHIRP.read_bytes())
    wait_for("first choose a model")
    for kind in ("blstm", "conformer", "transducer"):
        page.find_element(By.ID, "files").send_keys(str(FIXTURES / "format_1" / kind / "model.safetensors"))
        wait_for("is ready")
        drop(f"<i>{kind}.wav", CHIRP.read_bytes())
        wait_for(f"<i>{kind}.wav: 2 words")
        assert [row[0] for row in rows()] == ["long", "one"]
        times = [float(cell) for row in rows() for cell in row[1:]]
        assert times == sorted(times) and times[0] < times[-1] <= 15000 / 16000 + 0.005
        assert page.execute_script(COLOURS) > 50

    drop("notes.wav", b"not a recording")
    wait_for("notes.wav: ")
    assert not page.find_element(By.ID, "result").is_displayed()
    drop("cut.safetensors", b"\xff" * 100)
    wait_for("cut.safetensors: ")

    # The browser's fake microphone plays the chirp again and again, and the last good model is still there.
    page.find_element(By.ID, "record").click()
    wait_for("Recording")
    time.sleep(1.5)
    page.find_element(By.ID, "record").click()
    wait_for("heard in")
    assert rows() and page.execute_script(COLOURS) > 50


def main() -> None:
    site = Path(sys.argv[1])
    size = (site / "recognizer.wasm").stat().st_size
    print(f"recognizer.wasm has {size} bytes")
    assert size < 1_000_000
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(site))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ("headless", "no-sandbox", "use-fake-ui-for-media-stream", "use-fake-device-for-media-stream"):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--use-file-for-fake-audio-capture={CHIRP}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:
        page.get(f"http://127.0.0.1:{server.server_port}/")
        check(page)


if __name__ == "__main__":
    main()
