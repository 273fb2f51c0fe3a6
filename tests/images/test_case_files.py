import io
import json
import zipfile
from unittest import mock

import pyarrow
import pytest
from pyarrow import parquet

from tests.case_files import lines, read, workbook
from tests.pictures import colours, colours_in, data_url, file_of, square
from toolboard import InputError
from toolboard.records import image_files
from toolboard.tasks.case_files import read_file, read_rows
from toolboard.tasks.registry import load_tasks
from toolboard.ui.uploads import OWNER_S, Room, gather

BARE = data_url("red").partition(",")[2]
ASK = {"type": "text", "text": "Colour?"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set" / "my pics").mkdir(parents=True)
    square("red").save(tmp_path / "set" / "red.png")
    square("blue").save(tmp_path / "set" / "my pics" / "b, c.JPG", "JPEG")
    square("lime").save(tmp_path / "outside.png")
    return tmp_path / "set"


def as_parquet(**columns):
    parquet.write_table(pyarrow.table({"question": ["Colour?"], "answer": ["x"], **columns}), saved := io.BytesIO())
    return saved.getvalue()


def chat(*parts):
    return lines({"messages": [{"role": "user", "content": list(parts)}, {"role": "assistant", "content": "x"}]})


FILES = {
    "a.csv": "question,Image,answer\nColour?,red.png,x",
    "path.csv": "question;image_path;answer\nColour?;file://./red.png;x",
    "bare.tsv": f"question\timage\tanswer\nColour?\t{BARE}\tx",
    "url.csv": f'question,image,answer\nColour?,"{data_url("red")}",x',
    "a.xlsx": workbook(["question", "images", "answer"], ["Colour?", "red.png", "x"]),
    "a.yaml": "- question: Colour?\n  images: [red.png]\n  answer: x",
    "a.jsonl": lines({"question": "<image>\nColour?", "image": "red.png", "answer": "x"}),
    "langsmith.jsonl": lines({"inputs": {"question": "Colour?", "image": data_url("red")}, "outputs": {"answer": "x"}}),
    "hub.parquet": as_parquet(image=[{"bytes": file_of("red"), "path": "gone.png"}]),
    "paths.parquet": as_parquet(image=[{"bytes": None, "path": "red.png"}]),
    "several.parquet": as_parquet(image_1=[[file_of("red")]], image_2=[None]),
    "openai.jsonl": chat(ASK, {"type": "image_url", "image_url": {"url": data_url("red"), "detail": "low"}}),
    "anthropic.jsonl": chat({"type": "image", "source": {"type": "base64", "data": BARE}}, ASK),
    "transformers.jsonl": chat({"type": "image", "image": "red.png"}, ASK),
    "parts.jsonl": lines({"input": [ASK, {"type": "image_url", "image_url": {"url": "red.png"}}], "answer": "x"}),
    "ollama.jsonl": lines({"messages": [{"role": "user", "content": "Colour?", "images": [BARE]}], "answer": "x"}),
    "trl.jsonl": lines({**json.loads(chat({"type": "image", "text": None}, ASK)), "images": ["red.png"]}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_and_layout_gives_the_image(folder, name):
    [case] = read(folder, FILES[name], name)
    assert (case.question, colours(case.images), case.reference) == ("Colour?", ["red"], "x")
    assert BARE not in case.model_dump_json()


@pytest.mark.parametrize(
    "cell",
    [
        "red.png, my pics/b, c.JPG",
        "red.png;my pics\\b, c.JPG",
        "red.png\nmy pics/b, c.JPG",
        "['red.png', 'my pics/b, c.JPG']",
        f"{data_url('red')}|{data_url('blue')}",
    ],
)
def test_a_cell_may_hold_several(folder, cell):
    cases = read(folder, f'question,images,answer\nColour?,"{cell}",x\nAnd none?,,y')
    assert [colours(case.images) for case in cases] == [["red", "blue"], []]


def test_an_image_stays_in_its_own_turn(folder):
    turns = [("human", "<image>\nLook."), ("gpt", "Yes."), ("human", "Colour?"), ("gpt", "red")]
    [case] = read(
        folder, lines({"image": "red.png", "conversations": [{"from": a, "value": b} for a, b in turns]}), "a.jsonl"
    )
    assert [(turn["content"], colours_in([turn])) for turn in case.conversation] == [
        ("Look.", ["red"]),
        ("Yes.", []),
        ("Colour?", []),
    ]


def test_columns_can_be_named_and_a_header_alone_makes_no_image(folder):
    text = "question,chart,image,answer\nColour?,red.png,nginx:latest,x"
    [case] = read(folder, text)
    assert (case.images, case.metadata["image"]) == ([], "nginx:latest")
    assert "names no image file" in read_file(folder / "cases.csv").warnings[0]
    assert colours(read(folder, text, columns=["images=chart"])[0].images) == ["red"]
    assert not read(folder, "question,image,answer\nq,gone.png,x", columns=["ignore=image"])[0].images


def test_extraction_from_an_image_needs_no_question(folder):
    schema = {"type": "object", "properties": {"total": {"type": "number"}}}
    [case] = read(folder, "image,total\nred.png,4.5", schema=schema)
    assert (colours(case.images), case.reference) == (["red"], {"total": 4.5})


def test_rows_in_code_take_pillow_images_bytes_and_paths(folder):
    given = (square("red"), file_of("red"), folder / "red.png", [square("red")])
    cases = read_rows([{"question": "Colour?", "image": each, "answer": "x"} for each in given])
    assert [colours(case.images) for case in cases] == [["red"]] * 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines({"question": "q", "image": "gone.png"}), r"line 1: The image gone\.png is missing.*ignore=image"),
        (lines({"question": "q", "image": "https://example.invalid/a.png"}), "is a URL, and none is fetched"),
        (chat(ASK, {"type": "image_url", "image_url": {"url": "https://example.invalid/a"}}), "none is fetched"),
        (chat(ASK, {"type": "image"}), "places for 1 images, and its columns give 0"),
        (lines({"question": "q", "images": ["red.png"] * 101}), "limit of 100 images"),
        (lines({"question": "q", "images": ["red.png", {"id": "0" * 24}]}), "missing"),
        (lines({"question": "q", "image": "data:image/png;base64,AAAA"}), "broken"),
        (
            lines(
                {
                    "messages": [
                        {"role": "user", "content": "q"},
                        {"role": "assistant", "content": "x", "images": [BARE]},
                    ]
                }
            ),
            "only the user's",
        ),
    ],
)
def test_an_image_that_cannot_be_shown_is_refused_and_never_dropped(folder, text, cause):
    with pytest.raises(InputError, match=cause):
        read(folder, text, "a.jsonl")


def test_a_task_file_s_paths_start_beside_it(folder):
    (folder / "mine.py").write_text(
        "from toolboard import Case, Task\n"
        "def make(draw=None):\n    return Case(question='q', images=['red.png'], reference='red')\n"
        "task = Task(name='mine', cases=[make()], generate=make)\n"
    )
    [task] = load_tasks(folder / "mine.py")
    assert colours([*task.cases[0].images, *next(task.generated_cases(0)).images]) == ["red", "red"]


def test_an_owner_s_file_may_reach_outside_its_folder_and_an_upload_may_not(folder, tmp_path):
    assert colours(read(folder, "question,image\nq,../outside.png")[0].images) == ["lime"]
    upload = tmp_path / ".uploads" / "abc"
    upload.mkdir(parents=True)
    (upload / "link.png").symlink_to(tmp_path / "outside.png")
    (upload / "linked").symlink_to(folder)
    for path in ("../../outside.png", "..\\..\\outside.png", tmp_path / "outside.png", "link.png", "linked/red.png"):
        for name, text in {
            "a.csv": f"question,image\nq,{path}",
            "a.jsonl": chat(ASK, {"type": "image", "url": str(path)}),
        }.items():
            with pytest.raises(InputError, match="not among the uploaded files"):
                read(upload, text, name)


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def uploaded(tmp_path, paths, *images, room=OWNER_S):
    (tmp_path / "q.csv").write_text("question,image\n" + "\n".join(f"q,{path}" for path in paths))
    cases = read_file(gather(tmp_path / "q.csv", images, tmp_path / ".uploads", room)).cases
    return [colours(case.images)[0] for case in cases]


def test_uploads_are_matched_by_the_end_of_their_path_where_that_is_clear(folder, tmp_path):
    assert uploaded(tmp_path, ["C:\\Users\\me\\Red.PNG"], folder / "red.png") == ["red"]
    files = {"top/a/1.png": file_of("red"), "top/b/1.png": file_of("blue"), "__MACOSX/top/a/._1.png": "junk"}
    both = zipped(tmp_path / "both.zip", files)
    assert uploaded(tmp_path, ["a/1.png", "./b/1.png"], both) == ["red", "blue"]
    for paths, images in ((["1.png"], both), (["a/red.png", "b/red.png"], folder / "red.png")):
        with pytest.raises(InputError, match="Several images are called"):
            uploaded(tmp_path, paths, images)
    with pytest.raises(InputError, match="not among"):
        uploaded(tmp_path, ["c/1.png"], both)
    whole = zipped(tmp_path / "all.zip", {**files, "top/q.csv": "question,image\nq,b/1.png"})
    assert colours(read_file(gather(whole, [], tmp_path / ".uploads", OWNER_S)).cases[0].images) == ["blue"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../a.png": ""}, "no path inside it"),
        ({"/a.png": ""}, "no path inside it"),
        ({"a\\..\\..\\a.png": ""}, "no path inside it"),
        ({"a.png": bytes(3_000_000)}, "at most 5 files and 2 MB"),
        ({f"{number}.png": "" for number in range(9)}, "at most 5 files"),
    ],
)
def test_a_zip_is_bounded_and_stays_in_its_folder(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        uploaded(tmp_path, ["a.png"], zipped(tmp_path / "a.zip", files), room=Room(5, 2_000_000))
    assert not list((tmp_path / ".uploads").iterdir())


def example(**inputs):
    return lines({"inputs": inputs, "outputs": {"answer": "x"}})


@pytest.mark.parametrize(
    ("player", "text", "warning"),
    [
        ("log", lines({"question": "q", "output": "x", "screenshot": "gone/1.png"}), "kept as text"),
        ("target", example(question="q", image="s3://bucket/1.png"), "kept as text"),
        ("target", example(question="q", image="its/own/root.png"), "kept as text"),
        ("target", lines({"question": "q", "image": "https://example.invalid/1.png"}), "None is fetched or given"),
        ("model", lines({"question": "q", "image": "Data: sales, by month"}), "names no image file"),
        ("model", lines({"question": "q", "file_name": "red.png"}), "--column images=file_name"),
    ],
)
def test_a_column_that_gives_no_image_is_read_as_plain_data_with_a_warning(folder, player, text, warning):
    (folder / "a.jsonl").write_text(text)
    reading = read_file(folder / "a.jsonl", player=player)
    assert (reading.cases[0].images, [warning in each for each in reading.warnings]) == ([], [True])


@pytest.mark.parametrize(
    "text", [lines({"question": "q", "image": "gone.png"}), example(question="q", image=["red.png", "gone.png"])]
)
def test_a_target_that_would_lack_an_image_is_refused(folder, text):
    (folder / "a.jsonl").write_text(text)
    with pytest.raises(InputError, match=r"gone\.png is missing"):
        read_file(folder / "a.jsonl", player="target")


def test_an_example_s_only_input_may_be_an_image(folder):
    [case] = read(folder, example(image="red.png"), "a.jsonl")
    assert (case.question, colours(case.images)) == ("See the image.", ["red"])


def test_a_log_s_image_is_read_once(tmp_path):
    (tmp_path / "once.png").write_bytes(file_of("red"))
    with mock.patch.object(image_files, "read", wraps=image_files.read) as reading:
        [case] = read(tmp_path, "question,output,image\nWhich?,red,once.png\n", player="log")
    assert (reading.call_count, colours(case.images)) == (1, ["red"])
