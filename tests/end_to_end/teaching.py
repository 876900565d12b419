"""Uses the pages of `tarn explore` in a browser, and the lecturer's commands. Usage: teaching.py TARN"""

import csv
import io
import json
import random
import shutil
from pathlib import Path
from typing import Any

from browser import opened, write_png
from harness import ROOT, TARN, run, run_checks
from selenium.webdriver import ActionChains, Keys

COURSE = ROOT / "examples/course"


def said(page: Any, name: str) -> str:
    return str(page.find_element("id", name).text)


def press(page: Any, *keys: str) -> None:
    ActionChains(page).send_keys(*keys).perform()


def check_layers(folder: Path) -> None:
    layers = [
        {"type": "MaxPool2d", "kernel_size": 3, "stride": 2},
        {"type": "Conv2d", "in_channels": 1, "out_channels": 3, "kernel_size": 3, "padding": 1},
        {"type": "AvgPool2d", "kernel_size": 2},
        {"type": "Flatten"},
        {"type": "Linear", "in_features": 27, "out_features": 2},
    ]
    (folder / "model.json").write_text(json.dumps(layers))
    for i in range(20):
        pixels = random.sample(range(256), 13 * 13)
        rows = [pixels[13 * y : 13 * y + 13] for y in range(13)]
        write_png(folder / "data" / ["<!--<script>", "plain"][i % 2] / f"{i}.png", rows)
    write_png(folder / "<img src=x>.png", rows)
    run(folder, TARN, "train", "--data", "data", "--model", "model.json", "--epochs", 1, "--out", "run")
    run(folder, TARN, "explore", "run", "<img src=x>.png")

    with opened(folder / "explore.html") as page:
        assert said(page, "title") == "<img src=x>.png in run" and "<!--<script>" in said(page, "answer")
        press(page, Keys.TAB * 3, Keys.DOWN, Keys.RIGHT * 2)  # Past the link and the picture.
        assert said(page, "value").startswith("0: MaxPool2d") and "row 1, column 2" in said(page, "value")
        assert "rows 2 to 4 and columns 4 to 6" in said(page, "window")
        _, y, x = max((rows[y][x], y, x) for y in range(2, 5) for x in range(4, 7))
        assert f"The winner is at row {y}, column {x}," in said(page, "winner")

        press(page, Keys.TAB, Keys.PAGE_DOWN, Keys.RIGHT * 9)
        assert "channel 1, row 0, column 5" in said(page, "value")
        assert "rows 0 to 1 and columns 4 to 5" in said(page, "window") and said(page, "winner") == ""
        assert "rows 0 to 4 and columns 8 to 12" in said(page, "field")

        last_map = page.find_elements("css selector", ".maps")[3].find_elements("css selector", ".map")[2]
        ActionChains(page).move_to_element(last_map).perform()
        assert said(page, "value").startswith("2: AvgPool2d") and "channel 2, row 1, column 1" in said(page, "value")
        assert "rows 2 to 10 and columns 2 to 10" in said(page, "field") and "4 of its" in said(page, "winner")
        assert said(page, "numbers").split()[-4:] == ["0.25"] * 4


def check_playground(folder: Path) -> None:
    """The windows here are those of PyTorch's formulas."""
    run(folder, TARN, "explore")
    with opened(folder / "explore.html") as page:
        press(page, Keys.TAB * 2, Keys.RIGHT)  # Size 8, kernel 3 and stride 2.
        assert said(page, "verdict").startswith("The output is 3 x 3") and "row or column 7" in said(page, "verdict")
        press(page, Keys.TAB * 5, Keys.SPACE, Keys.TAB, Keys.RIGHT * 3)  # Ceil mode, and the last output.
        assert said(page, "verdict") == "The output is 4 x 4. Output (0, 3) takes rows 0, 1, 2 and columns 6, 7."
        page.find_element("name", "padding").send_keys(Keys.END)
        page.find_element("name", "kernel").send_keys(Keys.HOME)
        assert "tarn refuses this" in said(page, "verdict") and "padding" in said(page, "verdict")
        page.find_element("name", "kernel").send_keys(Keys.RIGHT * 2)
        page.find_element("name", "kind").send_keys(Keys.DOWN)  # Adaptive, from 8 to 3.
        assert said(page, "verdict").endswith("takes rows 0, 1, 2 and columns 5, 6, 7.")
        page.find_element("name", "kind").send_keys(Keys.DOWN)
        page.find_element("id", "output").send_keys(Keys.LEFT)
        assert "columns 2, 3, 4." in said(page, "verdict")  # int(1.5 * 2.5) - int(0.5 * 2.5)
        page.find_element("name", "draw").send_keys(Keys.HOME, Keys.RIGHT * 3)  # int(1.3 * 2.5) - int(0.3 * 2.5)
        assert "columns 3, 4, 5." in said(page, "verdict")


def check_lecturing(folder: Path) -> None:
    run(folder, ROOT / "run", "handout", "handout", "--solutions", "tape")
    assert [path.name for path in (folder / "handout/examples/course/solutions").iterdir()] == ["tape.cpp"]
    run(folder, "cmake", "-S", "handout", "-B", "handout/build", "-DBUILD_TESTING=ON")

    right = (COURSE / "solutions/tensor.cpp").read_text()
    answers = {
        "=right": right,
        "wrong": right.replace("view.strides[axis] *= step;", ""),
        "broken": right + "}",
        "crashing": right.replace("x.data[offset]", "x.data[offset - (Index{1} << 40)]"),
        "endless": right.replace("Index count = 1;", "volatile Index count = 1;\n  while (count == 1) {}"),
    }
    for student, answer in answers.items():
        (folder / "class" / student / "mine").mkdir(parents=True)
        (folder / "class" / student / "mine/tensor.cpp").write_text(answer)
    shutil.make_archive(str(folder / "class/zipped"), "zip", COURSE / "exercises")
    (folder / "class/torn.zip").write_text("PK")
    table = run(folder, ROOT / "run", "grade", "class", "--seconds", 20, "--only", "tensor", "dropout")
    assert list(csv.reader(io.StringIO(table))) == [
        ["student", "passed", "tensor", "dropout"],
        ["'=right", "1", "pass", "missing"],
        ["broken", "0", "does not compile", "missing"],
        ["crashing", "0", "fail", "missing"],
        ["endless", "0", "timeout", "missing"],
        ["torn.zip", "0", "unreadable", "unreadable"],
        ["wrong", "0", "fail", "missing"],
        ["zipped.zip", "0", "not begun", "not begun"],
    ], table


if __name__ == "__main__":
    run_checks(check_layers, check_playground, check_lecturing)
    print("The pages and the lecturer's commands work.")
