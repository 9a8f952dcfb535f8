"""Finding the usual mistakes under which a scene fits clearly better."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.check.color import find_color_fix
from objecttwin.check.mistakes import DEPTH_ALONG, Suspects
from objecttwin.check.scene import Keys, Scene
from objecttwin.protocol.agreement import Agreement, measure

_CLEARLY = 0.05
_MOST_CONFIRMATIONS = 3
# Places in `Suspects.mistakes`, in rising order.
_Guess = tuple[int, ...]


class Fix(NamedTuple):
    names: list[str]
    keys: Keys
    agreement: Agreement  # of the scene read again under `keys`
    is_color_only: bool = False


def find_fix(scene: Scene, earlier: Iterable[Keys] = ()) -> Fix | None:
    """Finds keys that mend the scene's geometry, and then its colour, which rests on that."""
    fix = find_geometry_fix(scene)
    mended = scene.under(fix.keys) if fix else scene
    if mended.depth_fault or not (color := find_color_fix(mended.frames, mended.domain, earlier)):
        return fix
    names, keys = (fix.names, fix.keys) if fix else ([], {})
    return Fix([*names, color.name], keys | color.keys, mended.agreement, not fix)


def find_geometry_fix(scene: Scene) -> Fix | None:
    """Finds keys that mend the geometry: ranked on an imitation, confirmed by reading it again."""
    if not scene.depth_fault and _fit(scene.agreement) + _CLEARLY > 1:
        return None
    suspects = Suspects(scene)
    for guess in _promising(scene, suspects)[:_MOST_CONFIRMATIONS]:
        mistakes = [suspects.mistakes[at] for at in guess]
        keys = {key: value for mistake in mistakes for key, value in mistake.keys.items()}
        with suppress(InputError):
            fixed = scene.under(keys)
            if not fixed.depth_fault and (
                scene.depth_fault or _is_better(fixed.agreement, scene.agreement)
            ):
                return Fix([mistake.name for mistake in mistakes], keys, fixed.agreement)
    return None


def _fit(agreement: Agreement) -> float:
    """Scores a fit over all instances, so that hiding one does not help."""
    return float(np.nansum(agreement.shares * agreement.seen_shares)) / len(agreement.shares)


def _is_better(new: Agreement, old: Agreement) -> bool:
    return _fit(new) >= _fit(old) + _CLEARLY and new.share >= old.share


def _promising(scene: Scene, suspects: Suspects) -> list[_Guess]:
    """Ranks guesses, the best first. One of more mistakes must fit clearly better."""
    mistakes = suspects.mistakes

    @cache
    def tried(guess: _Guess) -> Agreement:
        trial = reduce(lambda trial, at: mistakes[at].undo(trial), guess, suspects.trial)
        return measure(*trial, scene.domain.tolerance_m, scene.settings)

    def ranked(guesses: list[_Guess]) -> list[_Guess]:
        possible = [one for one in guesses if len({mistakes[at].kind for at in one}) == len(one)]
        # Rounded, so that of two guesses that come to the same, the more usual stays ahead.
        return sorted(possible, key=lambda one: round(_CLEARLY * len(one) - _fit(tried(one)), 6))

    common = [at for at, mistake in enumerate(mistakes) if mistake.common]
    guesses = ranked([(at,) for at in range(len(mistakes))])
    if (
        scene.agreement.is_bent and scene.depth_fault
    ):  # known from the depth alone, whatever the fit
        known = next(at for at, mistake in enumerate(mistakes) if mistake.kind == DEPTH_ALONG)
        guesses = ranked([(known,), *(tuple(sorted((known, *one))) for one in guesses)])
        more = [tuple(sorted((*guesses[0], at))) for at in common]
        return ranked(list(dict.fromkeys([*guesses, *more])))
    if scene.depth_fault and tried(guesses[0]).fault(scene.settings):
        guesses = ranked([*guesses, *combinations(common, 2)])
    if not (scene.depth_fault or _is_better(tried(guesses[0]), tried(()))):
        return []
    for _ in range(2):  # a mistake that does less harm shows once the worse ones are undone
        more = [tuple(sorted((*best, at))) for best in guesses[:1] for at in common]
        guesses = ranked(list(dict.fromkeys([*guesses, *more])))
    if scene.depth_fault:
        return [one for one in guesses if _fit(tried(one)) > _fit(tried(()))]
    return [one for one in guesses if _is_better(tried(one), tried(()))]
