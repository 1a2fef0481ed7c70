"""What a script in any language is told when it asks for too much."""

import difflib
import re
from collections.abc import Iterable

from multilogit.errors import ScriptError, listing


def unsupported(kind: str, word: str, supported: Iterable[str], where: str = "") -> ScriptError:
    """The error for something that we do not run, with the nearest thing that we do."""
    names = sorted(set(supported))
    message = f"The {kind} '{word[:60]}' is not supported{' ' + where if where else ''}."
    if not names:
        return ScriptError(f"{message} It takes none.")
    folded, spellings = word[:60].lower(), {name.lower(): name for name in names}
    likely = difflib.get_close_matches(folded, spellings, cutoff=0.8) or [s for s in spellings if s.startswith(folded)]
    nearest = spellings[difflib.get_close_matches(folded, likely or spellings, n=1, cutoff=0)[0]]
    choices = f" Choose from: {listing(names, 30)}." if 1 < len(names) <= 30 else ""
    return ScriptError(f"{message} The nearest supported one is '{nearest}'.{choices}")


def for_scripts(message: str) -> str:
    """A message of the library, less its advice to use Firth's penalty, which no script can follow."""
    return re.sub(
        r",? or (use [a-z ]*)?firth=True( for finite estimates)?|(?<=use )firth=True or |, firth=True", "", message
    )
