"""The world's up and a generator's up can each be wrong, and one can pass for the other."""

from objecttwin.check.study import StudyCheck
from objecttwin.formats.layout import Layout


def test_a_wrong_world_up_is_not_blamed_on_the_generator_too(tiny):
    tiny.content["domains"]["room"] |= {"up": "y", "scenes": ["a"]}
    lines = StudyCheck(tiny.save(), Layout(tiny.results)).run(lambda *_: None).lines
    advice = [line for line in lines if "add or replace" in line]
    assert advice == ["Under domains.room, add or replace:\n    up: z"]
