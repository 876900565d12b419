"""Times pooling, ops, invented layers and training beside PyTorch, and inference beside ONNX Runtime and OpenVINO.

Each side is a process that answers a request (a case, and the seconds to spend on it) with the median time of a call.
They take turns for several rounds, with the idle one stopped, and a ratio is the median of the rounds' ratios.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

HERE = Path(__file__).resolve().parent
PARTS = ["pooling", "ops", "invented", "sharing", "training", "inference"]
MANY_THREADS, LEAST_SPEEDUP = 16, 12
RUNTIMES = ["onnxruntime", "openvino"]
INVENTED = ["soft", "lip", "mixed", "gated", "log_sum_exp", "detail", "channel_norm", "gate"]
MORE_INVENTED = ["spread", "dilation", "above_mean", "neighbours", "smooth_max"]
MORE_INVENTED += ["pixel_gate", "response_norm", "soft_plane"]
Request = dict[str, Any]


class Side:
    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.hello = self.read()

    def read(self) -> Request:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"bench: {' '.join(self.command)} failed")
        self.process.send_signal(signal.SIGSTOP)  # Its threads may spin for a while, on the other side's time.
        return json.loads(line)

    def ask(self, request: Request) -> Request:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.read()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def peak_megabytes(self, request: Request) -> tuple[float, float]:
        """Of a new process like this one that serves one request: in all, and beyond what it took to start."""
        with contextlib.closing(Side(self.command)) as fresh:
            status = Path(f"/proc/{fresh.process.pid}/status")
            before = status.read_text()
            fresh.ask(request)
            start, peak = (int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) / 1024 for text in (before, status.read_text()))
            return peak, peak - start


def timed_ops() -> dict[str, str]:
    """The rows of the tests' table of ops, with their inputs. The fixture has them, so PyTorch is not needed."""
    with (HERE.parent / "reference" / "ops.safetensors").open("rb") as file:
        metadata = json.loads(file.read(int.from_bytes(file.read(8), "little")))["__metadata__"]
    return {key.removeprefix("large/"): metadata[key] for key in sorted(metadata) if key.startswith("large/")}


class Bench:
    def __init__(self, tarn: Side, peer: Side | None, args: argparse.Namespace) -> None:
        self.tarn, self.peer, self.args = tarn, peer, args
        self.ratios: dict[str, list[float]] = {}
        self.runtimes: list[Side] = []

    def note(self, column: str, ratio: float) -> str:
        self.ratios.setdefault(column, []).append(ratio)
        return f"{ratio:5.1f}x" if ratio >= 10 else f"{ratio:5.2f}x"

    def race(self, request: Request, peer_variants: list[Request]) -> tuple[list[Request], list[float], Request]:
        """tarn's answers, the peer's times in its fastest variant, and that variant."""
        ours: list[Request] = []
        theirs: list[list[float]] = [[] for _ in peer_variants]
        for _ in range(self.args.rounds):
            ours.append(self.tarn.ask(request))
            for times, variant in zip(theirs, peer_variants, strict=True):
                times.append(self.peer.ask(request | variant)["seconds"] if self.peer else 0)
        best = min(range(len(theirs)), key=lambda i: median(theirs[i]))
        return ours, theirs[best], peer_variants[best]

    def cell(self, column: str, ours: list[Request], theirs: list[float]) -> str:
        ratio = median(t / o["seconds"] for o, t in zip(ours, theirs, strict=True))
        return f"{median(o['seconds'] for o in ours) * 1e3:8.3f} " + (self.note(column, ratio) if self.peer else "")

    def cases(self, kind: str) -> Iterator[tuple[str, Request]]:
        for case in json.loads((HERE / f"{'more_' if self.args.more else ''}{kind}.json").read_text()):
            name = case.get("name") or " ".join(str(v).replace(" ", "") for v in case["layer"].values())
            name += " indices" * case.get("indices", False) + " " + "x".join(map(str, case["shape"]))
            if re.search(self.args.only, name):
                yield name, case

    def pooling(self) -> None:
        columns = {"planar forward": (False, False), "planar both ways": (False, True)}
        columns |= {"channels-last forward": (True, False), "channels-last both ways": (True, True)}
        print("\nEach cell: tarn's ms, PyTorch's time over tarn's, (tarn's time over a copy of the bytes it must move)")
        print(f"{'':50}" + "".join(f"{column:>25}" for column in columns))
        for name, case in self.cases("pooling"):
            line = f"{name:50}"
            for column, (channels_last, backward) in columns.items():
                request = case | {"channels_last": channels_last, "backward": backward, "budget": self.args.budget}
                ours, theirs, _ = self.race(request, [{}])
                line += (
                    f"{self.cell(column, ours, theirs)} ({median(o['seconds'] / o['copy'] for o in ours):4.1f})".rjust(
                        25
                    )
                )
            print(line, flush=True)

    def ops(self) -> None:
        print("\nEach cell: tarn's ms forward and backward, and PyTorch's time over tarn's")
        print(f"{'':36}{'planar':>18}{'channels-last':>18}")
        for name, inputs in timed_ops().items():
            if not re.search(self.args.only, name):
                continue
            line = f"{name:36}"
            request = {"op": name, "inputs": inputs, "budget": self.args.budget, "profile": self.args.profile}
            for channels_last in (False, True):
                line += self.cell("ops", *self.race(request | {"channels_last": channels_last}, [{}])[:2]).rjust(18)
            print(line, flush=True)

    def invented(self) -> None:
        print("\nEach cell: tarn's ms forward and backward, and PyTorch's time over tarn's, eager or compiled")
        print(f"{'':20}{'32x64x32x32':>18}{'faster':>10}{'more memory, in inputs':>26}")
        common = {"shape": [32, 64, 32, 32], "channels_last": not self.args.planar, "budget": 5 * self.args.budget}
        variants = [{"compiled": way} for way in ([False] if self.args.against or self.args.smoke else [False, True])]
        for name in MORE_INVENTED if self.args.more else INVENTED:
            if re.search(self.args.only, name):
                ours, theirs, variant = self.race(common | {"formula": name, "profile": self.args.profile}, variants)
                faster = "" if not self.peer else "compiled" if variant["compiled"] else "eager"
                cell = self.cell("invented layers", ours, theirs)
                print(f"{name:20}{cell:>18}{faster:>10}{ours[-1]['memory']:26.2f}", flush=True)
        for name, built_in in [("amax", "max_pool2d"), ("mean", "avg_pool2d")]:
            if re.search(self.args.only, name):
                pair = [common | {"formula": formula} for formula in (name, built_in)]
                rounds = [[self.tarn.ask(request)["seconds"] for request in pair] for _ in range(self.args.rounds)]
                print(f"{name} over windows takes {median(a / b for a, b in rounds):.2f}x the time of {built_in}")

    def networks(self) -> Iterator[tuple[str, Request, Request]]:
        for name, case in self.cases("networks"):
            model = case.get("model") or json.loads((HERE / f"../../examples/models/{case['name']}.json").read_text())
            yield name, case, {"model": model, "profile": self.args.profile, "eager": self.args.eager}

    def steps(self) -> Iterator[tuple[str, Request]]:
        for _, case, common in self.networks():
            shape = [64, *(case.get("training_shape") or case["shape"])]
            yield case["name"], common | {"shape": shape, "training": True, "budget": 12 * self.args.budget}

    def sharing(self) -> None:
        print(
            f"\nA training step on {MANY_THREADS} threads, counted and not timed: its ideal speed-up, and for each op"
        )
        print("with a hundredth of the work, the share of that op which falls to the busiest thread")
        for name, request in self.steps():
            ops = self.tarn.ask(request | {"threads": MANY_THREADS})
            work = sum(total for total, _ in ops.values())
            speedup = work / sum(busiest for _, busiest in ops.values())
            shares = [f"{op} {busiest / total:.1%}" for op, (total, busiest) in ops.items() if total > work / 100]
            print(f"{name:16}{self.note('ideal speed-up', speedup)}  {', '.join(shares)}", flush=True)
        if min(self.ratios.get("ideal speed-up", []), default=LEAST_SPEEDUP) < LEAST_SPEEDUP and not self.args.more:
            sys.exit(f"bench: each network should have an ideal speed-up of {LEAST_SPEEDUP} or more")

    def training(self) -> None:
        print("\nEach cell: tarn's figure, and PyTorch's over tarn's in whichever layout is faster for PyTorch")
        memory = f"{'peak memory, MB':>20}{'added by training':>20}"
        print(f"{'':16}{'step, ms':>20}{'torch.compile':>15}{'of peak':>10}{memory}")
        has_torch = self.peer is not None and not self.args.against
        layouts = [{"channels_last": last} for last in ([False, True] if has_torch else [False])]
        peak = max(
            self.tarn.ask({"peak": True, "budget": self.args.budget})["flops"] for _ in range(self.args.rounds * 20)
        )
        for name, request in self.steps():
            ours, theirs, layout = self.race(request, layouts)
            line = f"{name:16}{self.cell('training step', ours, theirs):>20}"
            compiled = share = ""
            if has_torch and self.args.torch_compile:
                again, theirs, _ = self.race(request, [layout | {"compiled": True}])
                compiled = self.cell("beside torch.compile", again, theirs).split()[-1]
            if has_torch and self.peer:
                flops = self.peer.ask(request | {"flops": True})["flops"]
                share = f"{flops / median(answer['seconds'] for answer in ours) / peak:.0%}"
            line += f"{compiled:>15}{share:>10}"
            if sys.platform == "linux":
                own = self.tarn.peak_megabytes(request | {"profile": False})
                other = self.peer.peak_megabytes(request | layout) if self.peer else None
                for i, column in enumerate(["peak memory", "added memory"]):
                    line += f"{own[i]:.0f} {self.note(column, other[i] / own[i]) if other else ''}".rjust(20)
            print(line, flush=True)
        print(f"The peak is {peak / 1e9:.0f} GFLOP/s.")

    def inference(self) -> None:
        print("\nEach cell: tarn's ms, and the fastest peer's time over tarn's")
        print(f"{'':28}{'batch 1':>32}{'batch 64':>32}")
        for name, case, common in self.networks():
            line = f"{name:28}"
            for batch in (1, 64):
                request = common | {"shape": [batch, *case["shape"]], "training": False, "budget": 6 * self.args.budget}
                sides = [self.tarn, *self.runtimes]
                rounds = [[side.ask(request)["seconds"] for side in sides] for _ in range(self.args.rounds)]
                cell = f"{median(times[0] for times in rounds) * 1e3:.3f}"
                able = [i for i in range(1, len(sides)) if rounds[0][i] is not None]
                if able:
                    ratio, best = min((median(times[i] / times[0] for times in rounds), i) for i in able)
                    cell += f" {self.note(f'inference on {batch}', ratio)} {sides[best].hello['name'].split()[0]:>11}"
                line += cell.rjust(32)
            print(line, flush=True)

    def conclude(self) -> None:
        for column, ratios in self.ratios.items():
            print(f"{column}: geometric mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")
        self.ratios.clear()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("worker", help=argparse.SUPPRESS)
    parser.add_argument("part", nargs="?", choices=[*PARTS, "networks"], help="default: all")
    parser.add_argument("--python", default=os.environ.get("TARN_PYTHON", sys.executable), help="one that has PyTorch")
    parser.add_argument("--against", metavar="WORKER", help="race another build's bench_worker, and not PyTorch")
    parser.add_argument("--threads", help="for both sides; default: all cores")
    parser.add_argument("--more", action="store_true", help="time a second list, of other shapes and formulas")
    parser.add_argument("--only", default="", metavar="REGEX", help="time the cases whose names match")
    parser.add_argument("--eager", action="store_true", help="do not compile tarn's networks")
    parser.add_argument("--torch-compile", action="store_true", help="race training beside torch.compile too")
    parser.add_argument("--planar", action="store_true", help="give the invented layers a planar input")
    parser.add_argument("--record", action="store_true", help="put a recorded identity in the middle of each network")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--budget", type=float, default=0.04, help="seconds for a pooling case or an op in a round")
    parser.add_argument("--profile", action="store_true", help="print tarn's time by op for each network or formula")
    parser.add_argument("--smoke", action="store_true", help="only check that everything runs")
    args = parser.parse_intermixed_args()
    if args.smoke:
        args.rounds, args.budget = 1, 0
    if os.environ.get("TARN_SIMD") == "avx2":
        os.environ |= {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
    parts = PARTS if not args.part else PARTS[-2:] if args.part == "networks" else [args.part]

    def has(package: str) -> bool:
        return (
            subprocess.run(["env", args.python, "-c", f"import torch, {package}"], capture_output=True).returncode == 0
        )

    with contextlib.ExitStack() as sides:

        def start(*command: str) -> Side:
            return sides.enter_context(contextlib.closing(Side(list(command))))

        tarn = start("env", *["TARN_BENCH_RECORD=1"] * args.record, args.worker, *filter(None, [args.threads]))
        threads = str(tarn.hello["threads"])
        bench = Bench(tarn, None, args)
        if args.against:
            bench.peer = start(args.against, threads)
            bench.runtimes = [bench.peer]
        elif has("torch"):
            bench.peer = start(args.python, str(HERE / "peer.py"), threads)
            found = [name for name in RUNTIMES if "inference" in parts and has(f"onnx, {name}")]
            bench.runtimes = [start(args.python, str(HERE / "runtime_peer.py"), threads, name) for name in found]
        peers = dict.fromkeys(side.hello["name"] for side in [bench.peer, *bench.runtimes] if side)
        print(f"{tarn.hello['name']} beside {', '.join(peers) or 'nothing'}, {threads} threads")
        if not bench.peer or ("inference" in parts and not args.against and len(bench.runtimes) < len(RUNTIMES)):
            print(f"{args.python} lacks a peer, so some ratios are missing. To add them all:")
            print("  micromamba create -p ~/torch -c conda-forge pytorch-cpu=2.14.1 numpy safetensors pip")
            print("  ~/torch/bin/pip install onnx onnxruntime && ~/torch/bin/pip install --no-deps openvino")
            print("  ./run bench --python ~/torch/bin/python")
        for part in parts:
            getattr(bench, part)()
            bench.conclude()


if __name__ == "__main__":
    main()
