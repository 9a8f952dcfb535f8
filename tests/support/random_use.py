"""A seeded user, who edits a study, runs it, plans it and kills it at random."""

import multiprocessing
import os
import random
import shutil
import signal
import sys

import numpy as np
from PIL import Image
from support.commands import objecttwin
from support.tiny_study import TinyStudy, block, chair, file_bytes, run_in_process, write_asset

from objecttwin.formats.job_names import REPORT
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner
from objecttwin.workflow.batching import Batcher

FILE_EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.copyfile"}
BOOKKEEPING = ("store", "logs", "work", "provenance", ".snakemake")
SCENES, INSTANCES = ("a", "b", "c"), ("chair_1", "crate_1")
COPYING = {"service": "command", "command": ["sh", "-c", 'cp one.glb "$1"', "{image}", "{output}"]}


def _run_until(study_file, results, target, last_event, seen):
    def watch(event, arguments):
        if event in FILE_EVENTS and str(arguments[0]).startswith(str(results)):
            seen.value += 1
            if seen.value == last_event:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    run_in_process(study_file, results, target)


def run_apart(study_file, results, last_event=0, target="tables"):
    """Runs a study in a process that dies at its `last_event`-th touch of the results folder.

    Gives the exit code, and how many touches it made.
    """
    forking = multiprocessing.get_context("fork")
    seen = forking.RawValue("i", 0)
    child = forking.Process(target=_run_until, args=(study_file, results, target, last_event, seen))
    child.start()
    child.join(120)
    return child.exitcode, seen.value


def shown(results):
    """Everything in a results folder but its bookkeeping: each file's bytes, and each folder."""
    paths = (path for path in results.rglob("*") if path.name != ".snakemake_timestamp")
    return {
        str(name): path.is_file() and path.read_bytes()
        for path in paths
        if (name := path.relative_to(results)).parts[0] not in BOOKKEEPING
    }


class RandomUser:
    """The model is the study's files alone: a finished run must equal one from nothing.

    `command_share` of the finished runs go through the `objecttwin` command and Snakemake.
    """

    def __init__(self, folder, seed, command_share=0.0):
        self.dice, self.command_share = random.Random(seed), command_share
        self.study, self.fresh = TinyStudy(folder / "study", SCENES), folder / "fresh"
        self.study.content["statistics"] = {"replicates": 100}
        self.study.content["report"] = {"pictures": 2, "figure": []}
        self.study.content["generators"]["made"]["from_inputs"] = False
        self.domain, self.history = self.study.content["domains"]["room"], []
        write_asset(self.study.folder / "one.glb", chair())
        self.study.results.mkdir()
        edits = [getattr(self, name) for name in dir(self) if name.startswith("edit_")]
        runs = [self.dry_run, self.run_part, self.kill, self.kill, self.lose, self.run, self.run]
        self.actions = edits + runs

    def step(self, action=None):
        action = action or self.dice.choice(self.actions)
        self.history.append(action.__name__)
        action()
        self.study.save()

    def edit_exclusions(self):
        self.domain["exclude"] = {
            one: "no reason" for one in "bc" if self._has(one) and self._coin()
        }

    def edit_scenes(self):
        """Takes a scene's capture away, or puts it back."""
        scene = self.dice.choice("bc")
        here, away = self.study.folder / "captures" / scene, self.study.folder / f"away_{scene}"
        here.rename(away) if self._has(scene) else away.rename(here)
        self.domain.get("exclude", {}).pop(scene, None)

    def edit_instances(self):
        path = self.study.folder / "captures/a/objects/crate_1.obj"
        away = self.study.folder / path.name
        path.rename(away) if path.exists() else away.rename(path)

    def edit_depth(self):
        path = self.study.folder / f"captures/a/depth/{self.dice.randrange(8)}.png"
        depth_mm = np.array(Image.open(path))
        depth_mm[self.dice.randrange(40, 80), self.dice.randrange(160)] = 0
        Image.fromarray(depth_mm).save(path)

    def edit_asset(self):
        scene, instance = self.dice.choice(SCENES), self.dice.choice(INSTANCES)
        path = self.study.asset(scene, instance)
        write_asset(path, block((0.7, 0.5, self.dice.uniform(0.2, 0.9)), (0, 0, 0)))
        if (scene, instance) != ("a", "chair_1") and self._coin():
            path.write_bytes(b"broken") if self._coin() else path.unlink()

    def edit_generators(self):
        generators = self.study.content["generators"]
        name, settings = self.dice.choice([("box", {"baseline": "box"}), ("copy", COPYING)])
        if not generators.pop(name, None):
            generators[name] = settings

    def edit_domains(self):
        domains = self.study.content["domains"]
        if not domains.pop("hall", None):
            domains["hall"] = self.domain | {"scenes": ["a"], "exclude": {}}

    def edit_setting(self):
        section, key, values = self.dice.choice(
            [
                ("protocol", "views", (2, 5)),
                ("protocol", "occlusion", ("recorded", "others")),
                ("protocol", "crop_min_px", (0, 64)),
                ("statistics", "seed", (0, 1)),
                ("report", "pictures", (0, 1, 2)),
                ("completion", "min_side_px", (0, 128)),
            ]
        )
        self.study.content.setdefault(section, {})[key] = self.dice.choice(values)

    def edit_controls(self):
        self.study.content["controls"] = [{"hybrid": {"cells": "room/made"}}] * self._coin()

    def dry_run(self):
        before = file_bytes(self.study.results)
        planner = Planner(self.study.file, Layout(self.study.results))
        Batcher(planner).named(REPORT)
        planner.is_done(REPORT)
        assert file_bytes(self.study.results) == before, self.history

    def run_part(self):
        self.study.run(*self.dice.choice([["inventory"], ["cell", "room", "made"]]))

    def kill(self):
        last_event = round(10 ** self.dice.uniform(1.5, 3.4))
        code, _ = run_apart(self.study.file, self.study.results, last_event, "report")
        assert code in (0, -signal.SIGKILL), self.history

    def lose(self):
        """Deletes a part of the results."""
        part = self.dice.choice(["work", "tables", "frozen/room/a", "inputs", "report", "cells"])
        shutil.rmtree(self.study.results / part, ignore_errors=True)

    def run(self):
        if self.dice.random() < self.command_share:
            done = objecttwin("run", self.study.file, cwd=self.study.folder)
            assert done.returncode == 0, (done.stderr, self.history)
        else:
            self.study.run("report")
        shutil.rmtree(self.fresh, ignore_errors=True)
        run_in_process(self.study.file, self.fresh, "report")
        found, expected = shown(self.study.results), shown(self.fresh)
        differing = [one for one in found | expected if found.get(one) != expected.get(one)]
        assert not differing, (sorted(differing), self.history[-20:])

    def _has(self, scene):
        return (self.study.folder / "captures" / scene).exists()

    def _coin(self):
        return self.dice.random() < 0.5
