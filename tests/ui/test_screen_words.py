import pytest

from toolboard.records import Episode
from toolboard.records.fields import SETTINGS
from toolboard.views.screen_words import in_screen_words
from toolboard.views.transcript import transcript


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It needs a judge; name one with --judge.", "It needs a judge; name one under “Judge”."),
        ("To grade by rules alone, use --grader rules.", "To grade by rules alone, use rules under “Grader”."),
        (
            "The server refuses a seed; leave --sample-seed out.",
            "The server refuses a seed; leave “Sampling seed” out.",
        ),
        ("qa has no cases; give it --cases FILE.", "qa has no cases; give it “Tasks, Your own cases”."),
        ("Finish it with `toolboard resume 20260101-120000-a1b2c3`.", "Finish it with Resume on the Runs tab."),
        ("Run `toolboard run --limit 3`, or pip with --upgrade.", None),
        ("It takes a number, and not '--seed'.", None),
        ("Cannot read /models--judge/--limit.", None),
    ],
)
def test_a_flag_becomes_its_field_and_commands_and_typed_text_stay(message, shown):
    assert in_screen_words(message) == (shown or message)


def test_every_option_s_title_becomes_its_label():
    assert [in_screen_words(each.title) for each in SETTINGS.values()] == [
        each.option.label for each in SETTINGS.values()
    ]


def test_an_unscored_episode_s_error_names_the_field():
    episode = Episode(case_id="1", question="Why?", outcome="error", error="Run it without --constrained.")
    assert "without “Constrain replies to the tools and schemas”." in transcript(episode)
