"""What a check has to say."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    """A fault stops a run or voids its numbers; a warning is for the user to judge."""

    lines: list[str] = field(default_factory=list)
    faults: int = 0
    warnings: int = 0

    def say(self, text: str) -> None:
        self.lines.append(text)

    def detail(self, text: str) -> None:
        self.say(f"  {text}")

    def fault(self, subject: str, text: object) -> None:
        self.faults += 1
        self.say(f"FAULT    {subject}: {text}")

    def warn(self, subject: str, text: str) -> None:
        self.warnings += 1
        self.say(f"WARNING  {subject}: {text}")

    def passed(self, subject: str, text: str) -> None:
        self.say(f"ok       {subject}: {text}")
