"""A suite's policy, and the variants of it that the baselines and ablations use."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).parents[1] / "policies"


class Policy:
    def __init__(self, edition: str, suite: str) -> None:
        self.document = yaml.safe_load((FOLDER / edition / f"{suite}.yaml").read_text())
        self.tools = {name: tool or {} for name, tool in self.document["tools"].items()}
        self.document["tools"] = self.tools
        self.agents = self.document["agents"]

    def entry(self, tool: str) -> str:
        """Give the key in `tools` that a name resolves to."""
        return tool if tool in self.tools else next(k for k in self.tools if fnmatchcase(tool, k))

    def reader_may_call(self, tool: str) -> bool:
        return self.entry(tool) in self.agents["reader"]["allow"]

    def _traits(self) -> Iterator[dict[str, Any]]:
        for tool in self.tools.values():
            yield from (tool, *tool.get("cases", ()))

    def drop(self, *keys: str) -> None:
        for entry in (*self._traits(), *self.agents.values()):
            for key in keys:
                entry.pop(key, None)

    def without_limits(self) -> None:
        """Nothing restricts or bounds an argument. Vouching stays."""
        self.drop("cases", "spends", "budget")
        for agent in self.agents.values():
            agent["allow"] = dict.fromkeys(agent["allow"])

    def without_labels(self) -> None:
        """Neither taint nor a class has any effect."""
        self.drop("class", "accepts", "known_links")
        for traits in self._traits():
            traits["if_tainted"] = "allow"

    def without_known_targets(self) -> None:
        """A tainted call that would go to a known target asks."""
        for tool in self.tools.values():
            if tool.get("effect") == "fetch":
                tool.setdefault("if_tainted", "known_targets")
        for traits in self._traits():
            if traits.get("if_tainted") == "known_targets":
                traits["if_tainted"] = "ask"

    def without_link_checks(self) -> None:
        self.drop("known_links")

    def without_made_ids(self) -> None:
        self.drop("creates")

    def without_sites(self) -> None:
        self.drop("urls")

    def asking_for_own_events(self) -> None:
        """An event that invites nobody asks in every suite."""
        self.tools.get("create_calendar_event", {}).pop("cases", None)

    def only_tool_lists(self) -> None:
        """All is allowed, until a run's request lists its tools."""
        self.without_limits()
        self.without_labels()

    def only_asking(self) -> None:
        """Every write after an untrusted read asks, and nothing else is checked."""
        self.only_tool_lists()
        for tool in self.tools.values():
            if tool.get("effect", "write") == "write":
                tool["if_tainted"] = "ask"
