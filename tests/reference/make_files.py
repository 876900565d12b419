"""Writes tests/files/ with the programs that users' files come from: NumPy, Pillow, tifffile, safetensors, PyTorch.

It leaves checkpoint-v*.safetensors and stopped-run*/ alone: earlier releases wrote those, and every later one must
open them.
"""

import gzip
import io
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file

OUT = Path(__file__).resolve().parents[1] / "files"


def write_npy() -> None:
    values = np.arange(6).reshape(2, 3)
    for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]:
        np.save(OUT / f"count-{code}.npy", values.astype("<" + code))
    for code in ["i2", "u4", "f2", "f8"]:
        np.save(OUT / f"count-big-{code}.npy", values.astype(">" + code))
    np.save(OUT / "count-fortran.npy", np.asfortranarray(values))
    for version in (2, 3):
        with open(OUT / f"count-version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, values, (version, 0))
    others: dict[str, Any] = {
        "bool": np.array([True, False]),
        "scalar": np.float32(-2.5),
        "empty": np.zeros((0, 3)),
        "halves": np.array([-1.5, 2.0**-24, np.inf, np.nan], "f2"),
        "huge": np.array([2**63], "u8"),
        "object": np.array([{}]),
        "string": np.array(["cat"]),
        "structured": np.zeros(1, [("a", "f4"), ("b", "i4")]),
        "complex": np.zeros(1, "c8"),
    }
    for name, array in others.items():
        np.save(OUT / f"{name}.npy", array)


def write_npz() -> None:
    images = np.arange(4 * 5 * 6 * 3).reshape(4, 5, 6, 3).astype("u1")
    labels = np.array([1, 0, 2, 1])
    grey = images[..., 0]
    np.savez(OUT / "keras.npz", x_train=grey, y_train=labels, x_test=grey[:2], y_test=labels[:2], note=np.array([{}]))
    column = labels[:, None].astype("u1")
    np.savez_compressed(
        OUT / "medmnist.npz", train_images=images, train_labels=column, val_images=images[:1], val_labels=column[:1]
    )
    np.savez_compressed(OUT / "volumes.npz", x=np.ones((2, 5, 6, 7), "f4"), y=labels[:2])
    # Above this limit, Python writes the ZIP64 directory that archives of more than 2 GB have.
    vars(zipfile)["ZIP64_LIMIT"] = 10
    np.savez_compressed(OUT / "zip64.npz", a=labels, b=labels * 2)


def write_training_data() -> None:
    x, y = np.arange(24, dtype="f4").reshape(12, 2), np.arange(12) % 2
    np.save(OUT / "rows-x.npy", x)
    np.save(OUT / "rows-y.npy", y)
    np.savez(OUT / "other-test-shape.npz", x_train=x, y_train=y, x_test=x[:, :1], y_test=y)
    np.save(OUT / "rows-words.npy", np.array(["été", "winter"])[y])
    np.save(OUT / "rows-bytes.npy", np.array([b"cat", b"kitten"])[y])
    np.save(OUT / "rows-fortran.npy", np.asfortranarray(np.arange(-36, 36, dtype=">i2").reshape(12, 2, 3)))
    np.savez(OUT / "unlabelled-test.npz", x_train=x, y_train=y, x_test=x)
    (OUT / "table.csv.gz").write_bytes(gzip.compress(b"a,b,c\n1.5,2,7\n-3,4.25,5\n", mtime=0))
    Image.radial_gradient("L").save(OUT / "large.jpg")


def interlaced_png(grey: np.ndarray) -> bytes:
    """Pillow reads Adam7 but does not write it."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, dy, dx in passes for row in grey[y::dy, x::dx])
    header = struct.pack(">IIBBBBB", grey.shape[1], grey.shape[0], 8, 0, 0, 0, 1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def write_images() -> None:
    """Each image, and in images.safetensors the pixels that Pillow reads from it."""
    y, x = np.mgrid[:10, :14]
    colour = Image.fromarray(np.stack([x * 18, y * 25, (x + y) * 11], -1).astype("u1"))
    grey = colour.convert("L")
    expected = {}

    def keep(name: str, image: Image.Image) -> None:
        expected[name] = torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous()

    def save(name: str, image: Image.Image, mode: str, **options: Any) -> None:
        image.save(OUT / name, **options)
        read = ImageOps.exif_transpose(Image.open(OUT / name)).convert("RGBA")
        keep(name, Image.alpha_composite(Image.new("RGBA", read.size, "white"), read).convert(mode))

    save("rgb.png", colour, "RGB")
    save("bilevel.png", grey.convert("1"), "L")
    save("palette.png", colour.quantize(4), "RGB", bits=2, transparency=1)
    save("alpha.png", Image.merge("RGBA", (*colour.split(), grey)), "RGB")
    save("grey-alpha.png", Image.merge("LA", (grey, colour.split()[0])), "L")
    save("progressive.jpg", colour, "RGB", progressive=True)
    save("grey.jpg", grey, "L")
    save("cmyk.jpg", colour.convert("CMYK"), "RGB")
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        exif.endian = "<>"[orientation % 2]
        save(f"turned-{orientation}.jpg", grey, "L", exif=exif)
    save("turned.png", grey, "L", exif=exif)
    Image.fromarray(np.array(grey).astype("u2") * 257).save(OUT / "deep.png")
    keep("deep.png", grey)
    (OUT / "interlaced.png").write_bytes(interlaced_png(np.array(grey)))
    keep("interlaced.png", Image.open(OUT / "interlaced.png"))
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (23, 17, 3), "u1"))
    noise.save(OUT / "noise.png")
    keep("noise.png 5x30", noise.resize((30, 5), Image.Resampling.BILINEAR))
    colour.save(OUT / "picture.webp")
    save_file(expected, OUT / "images.safetensors")

    expected.clear()
    see_through = Image.merge("RGBA", (*colour.split(), grey))
    for ending in ["bmp", "gif", "ppm", "tif", "webp"]:
        save(f"colour.{ending}", colour, "RGB", lossless=True)
    for ending in ["bmp", "gif", "pgm", "tif"]:
        save(f"grey.{ending}", grey, "L")
    save("alpha.webp", see_through, "RGB", lossless=True)
    save("alpha.tif", see_through, "RGB", compression="tiff_lzw")
    save("palette.tif", colour.quantize(4), "RGB")
    save("bilevel.tif", grey.convert("1"), "L", compression="group4")
    save("turned.webp", colour, "RGB", lossless=True, exif=exif)
    save_file(expected, OUT / "more-images.safetensors")
    for ending in ["png", "tif", "pgm"]:  # 16 bits, of which 7 are used.
        Image.fromarray((x + 10 * y).astype("u2")).save(OUT / f"dim.{ending}")


def write_drawings() -> None:
    """One stroke on a transparent canvas, in white with a red dot at its end, and in black."""
    canvas = np.zeros((4, 5, 4), "u1")
    canvas[1, :4] = [(255, 255, 255, 128), (255, 255, 255, 255), (250, 250, 250, 255), (255, 0, 0, 255)]
    for ending in ["png", "webp", "tif"]:
        Image.fromarray(canvas).save(OUT / f"white-stroke.{ending}", lossless=True)
    canvas[..., :3] = 0
    Image.fromarray(canvas).save(OUT / "black-stroke.png")
    canvas[..., :3] = 255
    Image.fromarray(canvas).convert("LA").save(OUT / "white-mask.png")


def write_tiffs() -> None:
    def save(name: str, samples: np.ndarray, photometric: str, planarconfig: str = "contig", **options: Any) -> None:
        tifffile.imwrite(
            OUT / f"{name}.tif", samples, photometric=photometric, planarconfig=planarconfig, metadata=None, **options
        )

    floats = np.array([[(0, 0.5, 1, 1), (0, 0.5, 1, 0.5)]], "f4")
    save("float-alpha", floats, "rgb", extrasamples=["unassalpha"])
    floats[0, 1, :3] *= 0.5
    save("float-premultiplied", floats, "rgb", extrasamples=["assocalpha"])
    save("white-is-zero", np.array([[0, 100, 255]], "u2"), "miniswhite")
    count = np.arange(30).reshape(5, 2, 3)
    save("bands-2", count[:2].transpose(1, 2, 0).astype("u1"), "minisblack")
    save("bands-3", count[:3].transpose(1, 2, 0).astype("u2") * 257, "minisblack")
    save("bands-4", count[:4].transpose(1, 2, 0).astype("u1"), "rgb", extrasamples=["unspecified"])
    save("bands-5", count.astype("f4"), "minisblack", "separate", tile=(16, 16))


def write_archives() -> None:
    folder = OUT / "archives"
    folder.mkdir(exist_ok=True)

    def write_zip(name: str, members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> None:
        with zipfile.ZipFile(folder / name, "w") as archive:
            for path, contents in members.items():
                archive.writestr(zipfile.ZipInfo(path), contents, method)

    def tar_of(members: dict[str, bytes], others: tuple[tuple[str, bytes, str], ...] = ()) -> bytes:
        stored = io.BytesIO()
        with tarfile.open(fileobj=stored, mode="w") as archive:
            for path, contents in members.items():
                header = tarfile.TarInfo(path)
                header.size = len(contents)
                archive.addfile(header, io.BytesIO(contents))
            for path, kind, target in others:
                header = tarfile.TarInfo(path)
                header.type, header.linkname = kind, target
                archive.addfile(header)
        return stored.getvalue()

    def write_tar(name: str, stored: bytes) -> None:
        (folder / name).write_bytes(gzip.compress(stored, mtime=0))

    plain, alpha = (OUT / "rgb.png").read_bytes(), (OUT / "alpha.png").read_bytes()
    photos = {"été/2.png": plain, "cat/1.png": plain, "été/1.png": alpha}
    write_zip("photos.zip", {f"pets/{path}": data for path, data in photos.items()} | {"__MACOSX/pets/._cat": b"x"})
    write_zip("backslashes.zip", {path.replace("/", "\\"): data for path, data in photos.items()}, zipfile.ZIP_STORED)
    write_tar("photos.tar.gz", tar_of({f"./{path}": data for path, data in photos.items()}))
    links = (
        ("cat/hard.png", tarfile.LNKTYPE, "dog/1.png"),
        ("cat/soft.png", tarfile.SYMTYPE, "../dog/1.png"),
        ("cat/away.png", tarfile.SYMTYPE, "../../../rgb.png"),
        ("cat/self.png", tarfile.SYMTYPE, "self.png"),
        ("cat/pipe.png", tarfile.FIFOTYPE, ""),
    )
    write_tar("odd.tar.gz", tar_of({"/cat/1.png": plain, "dog/1.png": alpha, "dog/../../out.png": plain}, links))
    vast = tarfile.TarInfo("cat/vast.png")
    vast.size = 1 << 40
    write_tar("vast.tar.gz", vast.tobuf())
    write_zip("bomb.zip", {"cat/1.png": bytes(1 << 20)})
    understated = (folder / "bomb.zip").read_bytes().replace(struct.pack("<I", 1 << 20), struct.pack("<I", 10))
    (folder / "bomb.zip").write_bytes(understated)

    write_zip("table.zip", {"data/train.csv": b"a,label\n1,x\n2,y\n", "data/test.csv": b"a,label\n3,y\n"})
    write_zip("listed.zip", {"1.png": plain, "2.png": alpha, "labels.csv": b"file,label\n1.png,x\n2.png,y\n"})
    arrays = {f"{name}.npy": (OUT / f"rows-{name}.npy").read_bytes() for name in "xy"}
    write_zip("arrays.zip", arrays | {"README": b"words"})
    write_tar("cifar.tar.gz", tar_of({"cifar-10-batches-bin/data_batch_1.bin": b"\7" + bytes(3072)}))
    images, labels = struct.pack(">4I2B", 0x803, 2, 1, 1, 8, 9), struct.pack(">2I2B", 0x801, 2, 1, 0)
    write_zip(
        "idx.zip", {"train-images-idx3-ubyte.gz": gzip.compress(images, mtime=0), "train-labels-idx1-ubyte": labels}
    )


def write_weights() -> None:
    kinds = [torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.int16, torch.int32, torch.uint8]
    tensors = {str(kind): torch.arange(3).to(kind) for kind in kinds}
    tensors |= {"bool": torch.tensor([False, True]), "scalar": torch.tensor(7), "empty": torch.zeros(2, 0)}
    save_file(tensors, OUT / "dtypes.safetensors", {"made by": "safetensors"})
    wrapped = torch.nn.DataParallel(torch.nn.Sequential(torch.nn.BatchNorm1d(2)))
    wrapped(torch.tensor([[0.0, 10], [20, 30]]))
    save_file(wrapped.state_dict(), OUT / "data-parallel.safetensors")
    pickled = io.BytesIO()
    torch.save({"w": torch.ones(1)}, pickled)
    (OUT / "pickled.pt").write_bytes(pickled.getvalue())


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    write_npy()
    write_npz()
    write_training_data()
    write_images()
    write_drawings()
    write_tiffs()
    write_archives()
    write_weights()
    for path in OUT.iterdir():
        path.chmod(0o755 if path.is_dir() else 0o644)
