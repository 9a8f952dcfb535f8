"""Whatever a user did before, a finished run shows what a run from nothing would.

For a long sequence: `OBJECTTWIN_STEPS=1000 pytest tests/caching/test_random_use.py`.
"""

import os
import sys

import pytest
from support.random_use import RandomUser

STEPS = int(os.environ.get("OBJECTTWIN_STEPS", "0"))


@pytest.mark.skipif(sys.platform != "linux", reason="forking after numpy is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_finished_run_equals_a_run_from_nothing(tmp_path):
    user = RandomUser(tmp_path, seed=STEPS, command_share=0.1 if STEPS else 0)
    user.study.run("report")
    for _ in range(STEPS or 20):
        user.step()
    user.step(user.run)
    print({name: user.history.count(name) for name in sorted(set(user.history))})
