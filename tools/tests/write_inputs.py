"""Writes the files of input_files_test.cpp into the working folder."""

import base64
import json
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

#: Four squares of 8 by 8 pixels: 0 and 80 above, 160 and 240 below.
JPEG = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQH/wAALCAAQABABAREA/8QAFQABAQAAAAAAAAAAAAAAAAAACgv/xAAUEAEA"
    "AAAAAAAAAAAAAAAAAAAA/9oACAEBAAA/AJ/5QBQBQD//2Q=="
)


def exif(orientation: int) -> bytes:
    return b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_png(name: str, pixels: Any, more: bytes = b"", surplus: int = 0) -> None:
    height, width = pixels.shape[:2]
    colours = 2 if pixels.ndim == 3 else 0
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colours, 0, 0, 0)
    rows = b"".join(b"\0" + row.tobytes() for row in pixels) + bytes(surplus)
    chunks = [chunk(b"IHDR", header), more, chunk(b"IDAT", zlib.compress(rows)),
              chunk(b"IEND", b"")]
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def write_pictures() -> None:
    write_png("plain.png", np.full((333, 500, 3), [200, 100, 50], "u1"))
    write_png("ramp.png", np.array([[0, 70, 140, 210]], "u1"))
    write_png("deep.png", np.array([[1000, 1004]], ">u2"))
    write_png("surplus.png", np.array([[7]], "u1"), surplus=1 << 25)
    for turn in range(1, 9):
        write_png(f"turn{turn}.png", np.array([[1, 2, 3], [4, 5, 6]], "u1"),
                  chunk(b"eXIf", exif(turn)))
    tag = b"Exif\0\0" + exif(6)
    marker = b"\xff\xe1" + struct.pack(">H", len(tag) + 2) + tag
    Path("turned.jpg").write_bytes(JPEG[:2] + marker + JPEG[2:])
    Path("cut.jpg").write_bytes(JPEG[:-5])


def write_arrays() -> None:
    one = np.ones(1, "f4")
    np.savez("both", x=one, k=5 * one)
    np.savez("k", k=5 * one)
    np.savez("more", x=3 * one, labels=["cat"], time=1700000000000, notes=np.array([{}]))
    header = json.dumps(
        {
            "phase": {"dtype": "C64", "shape": [], "data_offsets": [0, 8]},
            "time": {"dtype": "I64", "shape": [], "data_offsets": [8, 16]},
            "x": {"dtype": "F32", "shape": [1], "data_offsets": [16, 20]},
        }
    ).encode()
    data = struct.pack("<qqf", 0, 1700000000000, 3)
    Path("more.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    for name, value in [("exact", 1700000000), ("inexact", 1700000060), ("huge", 1e300)]:
        np.save(name, np.array([value], "f8"))
    np.save("wide", np.array([2**32 + 1], "i8"))
    np.save("fortran", np.asfortranarray(np.arange(6.0).reshape(2, 3)))
    # Reading its data would fail, as there is none.
    with open("long.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (1 << 27,)}
        )
    with zipfile.ZipFile("long.npz", "w") as archive:
        archive.write("long.npy", "x.npy")


write_pictures()
write_arrays()
