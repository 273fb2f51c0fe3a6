import random
import struct
import zlib

import PIL.Image
import PIL.PngImagePlugin
import pytest

from tests.pictures import file_of, square
from toolboard import InputError
from toolboard.records import Image, image_files
from toolboard.sharing.images import stripped

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


def noise(mode="RGB", size=(40, 24)):
    return PIL.Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3)).convert(mode)


def exif(orientation=1):
    tags = PIL.Image.Exif()
    tags.update({0x0112: orientation, 0x013B: "SECRET"})
    return tags


def with_palette():
    image = PIL.Image.new("P", (4, 4), 0)
    image.putpalette([255, 0, 0])
    return image


@pytest.mark.parametrize(
    ("content", "seen"),
    [
        (file_of(PIL.Image.new("RGBA", (4, 4), (0, 0, 0, 0))), (255, 255, 255)),
        (file_of(PIL.Image.new("RGBA", (4, 4), (0, 0, 0, 128)), "WEBP", lossless=True), (127, 127, 127)),
        (file_of(PIL.Image.new("LA", (4, 4), (0, 0))), (255, 255, 255)),
        (file_of(with_palette()), (255, 0, 0)),
        (file_of(with_palette(), transparency=0), (255, 255, 255)),
        (file_of(square("red"), transparency=(255, 0, 0)), (255, 255, 255)),
        (file_of(PIL.Image.new("1", (4, 4), 0)), (0, 0, 0)),
        (file_of(PIL.Image.new("I;16", (4, 4), 0x4000)), (64, 64, 64)),
        (file_of(PIL.Image.new("I;16", (4, 4), 0x4000), transparency=0x4000), (255, 255, 255)),
        (file_of(PIL.Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (file_of(square("blue"), "MPO", save_all=True, append_images=[square("red")]), (0, 0, 255)),
        (file_of(square("blue"), "WEBP", lossless=True, save_all=True, append_images=[square("red")]), (0, 0, 255)),
    ],
    ids=lambda given: "" if isinstance(given, bytes) else str(given),
)
def test_every_kind_is_seen_as_a_viewer_shows_it_on_white(content, seen):
    picture = Image.of(content).pixels()
    assert (picture.mode, picture.info) == ("RGB", {})
    assert picture.getpixel((1, 1)) == pytest.approx(seen, abs=2)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(("orientation", "corner"), [*enumerate(["00", "10", "11", "01"] * 2, 1)])
def test_a_phone_s_rotation_is_undone(form, orientation, corner):
    stored = PIL.Image.new("RGB", (64, 32), "white")
    stored.paste("black", (0, 0, 16, 16))
    picture = Image.of(file_of(stored, form, exif=exif(orientation))).pixels()
    assert picture.size == ((32, 64) if orientation > 4 else (64, 32))
    assert max(picture.getpixel(tuple(-4 if side == "1" else 4 for side in corner))) < 30


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_a_file_that_is_cut_short_or_damaged_is_refused_by_name_or_decodes(form):
    whole, rng = file_of(noise(size=(64, 64)), form, exif=exif(6)), random.Random(1)
    for share in (0, 0.01, 0.3, 0.6, 0.9):
        with pytest.raises(InputError, match=r"scan\.x is broken"):
            Image.of(whole[: int(len(whole) * share)], "scan.x")
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(rng.choice([200, len(whole)]))] = rng.randrange(256)
        try:
            image = Image.of(bytes(damaged), "scan.x")
        except InputError as error:
            assert "scan.x" in str(error)
        else:
            assert image.pixels().mode == "RGB"


@pytest.mark.parametrize("side", [9000, 12_000, 60_000])
def test_an_enormous_image_is_refused_from_its_header(side, monkeypatch):
    monkeypatch.delattr(PIL.ImageFile.ImageFile, "load")
    small, header = file_of("red"), b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    with pytest.raises(InputError, match=r"map\.png is over the limit of 64 million pixels"):
        Image.of(small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:], "map.png")


def test_what_is_no_readable_image_is_refused_by_name(tmp_path, monkeypatch):
    square("red").save(tmp_path / "a.gif")
    (tmp_path / "big.png").write_bytes(bytes(2000))
    monkeypatch.setattr(image_files, "MAX_BYTES", 1000)
    for name, cause in {
        "a.gif": "not a PNG",
        "gone.png": "missing",
        "big.png": "over the limit",
        "": "missing",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            Image.of(tmp_path / name)


def png_text():
    info = PIL.PngImagePlugin.PngInfo()
    info.add_text("Author", "SECRET")
    return info


JPEG = {"exif": exif(6), "comment": "SECRET", "xmp": b"SECRET", "icc_profile": b"SECRET"}


@pytest.mark.parametrize(
    "content",
    [
        file_of(noise(), "JPEG", **JPEG) + b"SECRET, and a video",
        file_of(noise(), "JPEG", progressive=True, restart_marker_blocks=1, **JPEG),
        file_of(noise(), "JPEG", keep_rgb=True, **JPEG),
        file_of(noise("CMYK"), "JPEG", **JPEG),
        file_of(noise(), "MPO", save_all=True, append_images=[noise()], exif=exif(3)),
        file_of(noise(), pnginfo=png_text(), exif=exif(8)),
        file_of(noise(), "WEBP", exif=exif(6), xmp=b"SECRET"),
    ],
    ids=["jpeg", "progressive", "rgb", "cmyk", "mpo", "png", "webp"],
)
def test_a_shared_image_has_the_same_pixels_and_no_metadata(content):
    image = Image.of(content)
    shared = Image.of(stripped(image))
    assert b"SECRET" in content
    assert b"SECRET" not in shared.content()
    assert (shared.format, shared.pixels()) == (image.format, image.pixels())
