"""The watch that a command's flags ask for."""

from collections.abc import Mapping
from typing import Any

from ptojax.errors import PtoError
from ptojax.launch.watching import Watch


def watch_of(flags: Mapping[str, Any]) -> Watch | None:
    if "watch" in flags:
        return Watch(flags["watch"], flags.get("watch-core"), flags.get("watch-trip"), "watch-out" in flags, True)
    for flag in flags:
        if flag.startswith("watch-"):
            raise PtoError(f"{flag} needs a line to watch")
    return None


def finish_watch(watch: Watch | None, flags: Mapping[str, Any]) -> list[str]:
    """Saves it if that was asked, and gives what there is to say."""
    if watch is not None and not watch._taken:
        return [f"Nothing was watched: no launch ran {', '.join(flags['watch'])} on such a core and trip."]
    if watch is not None and "watch-out" in flags:
        watch.save(flags["watch-out"])
    return []
