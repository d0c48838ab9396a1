"""Which of `cgtui probe`'s checks each upstream has passed."""

from collections.abc import Mapping

import msgspec

from cgtui.errors import UserError
from cgtui.paths import Home, write_private

_FILE = "probes.json"


class ProbeResults(msgspec.Struct, frozen=True):
    """The latest verdict of each check. The file can be deleted: the checks then count as not yet run."""

    upstreams: dict[str, dict[str, bool]] = {}
    own: str = ""  # the upstream that the user's client had at the latest probe

    @classmethod
    def load(cls, home: Home) -> "ProbeResults":
        try:
            return msgspec.json.decode((home.data_dir / _FILE).read_bytes(), type=cls)
        except (OSError, ValueError):
            return cls()

    def passed_checks(self, upstream: str | None = None) -> frozenset[str]:
        verdicts = self.upstreams.get((upstream or self.own).rstrip("/"), {})
        return frozenset(check for check, passed in verdicts.items() if passed)

    def save_with(self, home: Home, upstream: str, verdicts: Mapping[str, bool], own: str) -> None:
        upstreams = self.upstreams | {upstream: {**self.upstreams.get(upstream, {}), **verdicts}}
        try:
            home.create()
            write_private(home.data_dir / _FILE, msgspec.json.encode(ProbeResults(upstreams, own)))
        except OSError as error:
            raise UserError(f"cannot remember the result in {home.data_dir}: {error.strerror}") from None
