"""Small images for tests, and a model that can tell their colours."""

import base64
import io

import PIL.Image

COLOURS = {"red": (255, 0, 0), "blue": (0, 0, 255), "lime": (0, 255, 0)}


def square(colour):
    return PIL.Image.new("RGB", (16, 16), colour)


def file_of(image, form="PNG", **options):
    file = io.BytesIO()
    (square(image) if isinstance(image, str) else image).save(file, form, **options)
    return file.getvalue()


def data_url(colour):
    return f"data:image/png;base64,{base64.b64encode(file_of(colour)).decode()}"


def colour_of(picture):
    seen = picture.getpixel((0, 0))
    return min(COLOURS, key=lambda name: sum(abs(a - b) for a, b in zip(COLOURS[name], seen, strict=True)))


def colours(images):
    return [colour_of(image.pixels()) for image in images]


def colours_in(messages):
    return colours(image for turn in messages for image in turn.get("images", ()))


def names_the_colour(messages):
    """A script that answers with the colour of the last image that it was shown."""
    return (colours_in(messages) or ["nothing"])[-1]
