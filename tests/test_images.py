import PIL.Image

from toolboard import Case
from toolboard.records.identity import case_hashes


def test_a_case_is_known_by_its_image_s_content_and_not_by_its_name(tmp_path):
    for name, colour in (("a.png", "red"), ("b.png", "red"), ("c.png", "blue")):
        PIL.Image.new("RGB", (8, 8), colour).save(tmp_path / name)
    a, b, c = (case_hashes([Case(question="?", images=[tmp_path / f"{name}.png"])], "answers") for name in "abc")
    assert a == b != c
