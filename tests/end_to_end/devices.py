"""Trains on made-up data, and runs the C files on an emulated Cortex-M4 and in a browser. Usage: devices.py TARN"""

import base64
import csv
import io
import math
import random
import re
import struct
import wave
from pathlib import Path

from browser import opened, write_png
from harness import ROOT, TARN, run, run_checks
from selenium.webdriver import ActionChains

EXAMPLES = ROOT / "examples"
DROP = """
const files = new DataTransfer();
files.items.add(new File([Uint8Array.from(atob(arguments[0]), (c) => c.charCodeAt(0))], arguments[1]));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: files, bubbles: true}));
"""


def predicted(folder: Path, model: str, file: Path) -> tuple[str, float]:
    """The likeliest class, and its probability."""
    row = next(csv.DictReader(io.StringIO(run(folder, TARN, "predict", model, file, "--csv", "--top", 1))))
    return row["class"], float(row["probability"])


def whistle(slope: int) -> bytes:
    """One second at 8,000 Hz."""
    pitch, loudness = random.uniform(1200, 2000), random.uniform(3000, 9000)
    turns = [pitch * t + slope * t * t / 2 for t in (i / 8000 for i in range(8000))]
    return struct.pack("<8000h", *(int(loudness * math.sin(math.tau * turn) + random.gauss(0, 500)) for turn in turns))


def check_firmware(folder: Path) -> None:
    slopes = {"falling": -900, "level": 0, "rising": 900}
    for name, slope in slopes.items():
        (folder / "words" / name).mkdir(parents=True)
        for take in range(30):
            with wave.open(str(folder / "words" / name / f"{take}.wav"), "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(whistle(slope))
    run(folder, TARN, "train", "--data", "words", "--epochs", 15, "--out", "run")
    for name in ["model.c", "model.onnx"]:
        run(folder, TARN, "export", "run", name, "--int8", "--data", "words")
    clips = [folder / "words" / name / f"{take}.wav" for name in slopes for take in range(2)]
    (folder / "sound.raw").write_bytes(b"".join(clip.read_bytes()[44:] for clip in clips))
    said = run(folder, EXAMPLES / "firmware/run.sh")
    print(said)
    heard = re.findall(r"heard (\w+) in \d+ instructions; logits in thousandths:(.*)", said)
    assert [name for name, _ in heard] == [clip.parent.name for clip in clips]
    for clip, (_, thousandths) in zip(clips, heard, strict=True):
        powers = [math.exp(int(each) / 1000) for each in thousandths.split()]
        assert abs(max(powers) / sum(powers) - predicted(folder, "model.onnx", clip)[1]) < 0.003
    assert int(re.findall(r"used (\d+) bytes", said)[0]) < 64 * 1024 - 1024


def check_page(folder: Path) -> None:
    across, down = "<b>across", "dówn"
    for take in range(60):
        place, first, end = random.randint(5, 20), random.randint(2, 8), random.randint(20, 26)
        rows = [[255 * (place <= y < place + 3 and first <= x < end) for x in range(28)] for y in range(28)]
        write_png(folder / "strokes" / across / f"{take}.png", rows)
        write_png(folder / "strokes" / down / f"{take}.png", [list(column) for column in zip(*rows, strict=True)])
    run(folder, TARN, "train", "--data", "strokes", "--epochs", 15, "--out", "run")
    run(folder, TARN, "export", "run", "model.c")
    run(folder, EXAMPLES / "web/build.sh")
    # The model is unsure of a cross, so its probability shows more than a stroke's would.
    cross = folder / "cross.png"
    write_png(cross, [[200 * (13 <= x < 16 or 13 <= y < 16) for x in range(28)] for y in range(28)])

    with opened(folder / "index.html") as page:

        def answer() -> tuple[str, float]:
            name, percent = (page.find_element("css selector", f"td:nth-child({i})").text for i in (1, 2))
            page.find_element("id", "clear").click()
            return name, float(percent[:-1]) / 100

        page.find_element("css selector", "[data-ready]")
        for name, (x, y) in {across: (100, 0), down: (0, 100)}.items():
            mouse = ActionChains(page).move_to_element_with_offset(page.find_element("id", "board"), -x, -y)
            mouse.click_and_hold().move_by_offset(2 * x, 2 * y).release().perform()
            assert answer()[0] == name
        page.execute_script(DROP, base64.b64encode(cross.read_bytes()).decode(), "cross.png")
        (name, probability), expected = answer(), predicted(folder, "run", cross)
        assert name == expected[0] and abs(probability - expected[1]) < 2e-4, (name, probability, expected)
        page.find_element("id", "file").send_keys(str(folder / "strokes" / down / "0.png"))
        assert answer()[0] == down
        page.execute_script(DROP, "AAAA", "notes.txt")
        assert "notes.txt is not a picture" in page.find_element("css selector", "#message:not(:empty)").text


if __name__ == "__main__":
    run_checks(check_firmware, check_page)
    print("The firmware and the page give tarn's answers.")
