import json
import random
from pathlib import Path

import PIL.Image

from toolboard import Case
from toolboard.planning.sweeps import plan_sweep
from toolboard.tasks.examples import read_examples
from toolboard.tuning.examples import from_keys


def test_examples_are_read_back_as_they_were_written(tmp_path):
    chance, pieces = random.Random(0), ["a; b", "x | y", "one\ntwo", "1,000", '{"k": 1}', "Zoë", "0.50", "yes"]
    cases = [
        Case(question=f"{n}: {chance.choice(pieces)}?", reference=" and ".join(chance.sample(pieces, 1 + n % 2)))
        for n in range(30)
    ]
    cases.append(Case(question="Which colour?", images=[PIL.Image.new("RGB", (8, 8), "red")], reference="red"))
    cases.append(Case(messages=[{"role": "system", "content": "Be brief."}, *cases[0].conversation], reference="ok"))
    [plan] = plan_sweep({"model": "org/any", "task": "qa", "cases": [Case(question="Any?", reference="any")]})
    read = read_examples(Path(from_keys(plan, cases, tmp_path).changes["examples"])).cases

    def shown(case):
        turns = [
            (turn["content"], [image.pixels().tobytes() for image in turn.get("images", ())])
            for turn in case.conversation
        ]
        return turns, case.reference_text

    assert sorted(map(shown, read)) == sorted(map(shown, cases))
    assert len({case.reference_text for case in read[:6]}) == 6


def test_a_written_answer_in_a_file_of_examples_keeps_its_punctuation(tmp_path):
    answer = "Unplug it; wait a minute.\nThen press A | B."
    (tmp_path / "solved.jsonl").write_text(json.dumps({"question": "How do I reset it?", "reference": answer}))
    assert [case.reference_text for case in read_examples(tmp_path / "solved.jsonl").cases] == [answer]
