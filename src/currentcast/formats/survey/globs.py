"""Find the files that a user means, and write globs that also match later files."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence

import fsspec
from fsspec.utils import glob_translate

from currentcast.core.errors import InputError
from currentcast.core.files import redact
from currentcast.formats.sources import ZARR_ROOTS

_DIGITS = re.compile(r"\d\d+(?:[-_.T:]\d+)*")
# Endings that tell what a file holds, unlike .csv or .nc.
_OWN_ENDING = re.compile(r"\.([ret]uv|cur_asc|gri?b[12]?)")
# In a CODAR name such as RDLi_, it changes when the site moves to a measured antenna pattern.
_PATTERN_LETTER = re.compile(r"(?:(?<=\bRDL)|(?<=\bELT))[a-z](?=_)")
_DATED_FOLDER = re.compile(r"\d{2,3}|(\w+[._])?(19|20)\d\d[-_\dTZz]*")


def expand(arguments: Sequence[str | os.PathLike[str]]) -> dict[str, str]:
    """Each file behind these files, folders and globs, with the folder given for it, or ""."""
    found: dict[str, str] = {}
    for argument in map(str, arguments):
        if redact(argument) != argument:
            raise InputError(f"{redact(argument)}: credentials belong in the environment")
        remote = "://" in argument.removeprefix("file://")
        filesystem, path = fsspec.url_to_fs(argument)
        matches = [path] if filesystem.exists(path) else filesystem.glob(path)
        if not matches:
            raise InputError(f"{argument}: no such file")
        spell = filesystem.unstrip_protocol if remote else str
        for match in matches:
            if not filesystem.isdir(match):
                found.setdefault(spell(match), "")
                continue
            for file in _outside_zarr(filesystem.find(match)):
                if "/." not in file[len(match) :] or file.endswith(ZARR_ROOTS):
                    found[spell(file)] = spell(match).rstrip("/")
    return found


def _outside_zarr(files: list[str]) -> list[str]:
    """Files without the insides of Zarr stores, for each of which its root file stands."""
    roots: dict[str, str] = {}
    for file in sorted((one for one in files if os.path.basename(one) in ZARR_ROOTS), key=len):
        if not file.startswith(tuple(roots)):
            roots[f"{os.path.dirname(file)}/"] = file
    return [*(file for file in files if not file.startswith(tuple(roots))), *roots.values()]


def families(files: Sequence[str]) -> list[list[str]]:
    """Group files whose paths differ only in their digits, each group in order of name."""
    groups = defaultdict(list)
    for file in sorted(files):
        groups[re.sub(r"\d", "0", file)].append(file)
    return list(groups.values())


def globs(files: Sequence[str], others: Sequence[str], folder: str, given: str = "") -> list[str]:
    """The widest globs that catch these files and none of the others, relative to `folder`.

    `given` is a folder that the user named, where a new site's files will be caught too.
    """
    endings = {os.path.splitext(file)[1] for file in files}
    anywhere = f"**/*{min(endings)}"
    alike = len(endings) == 1 and _OWN_ENDING.fullmatch(min(endings))
    if given and alike and _fits(f"{glob.escape(given)}/{anywhere}", files, others):
        return [_relative(given, anywhere, folder)]
    worded: list[str] = []
    for family in families(files):
        top, rest = _split(family, folder)
        stem = re.sub(r"(\.[A-Za-z]+\d?)+$", "", rest)
        ending = rest[len(stem) :]
        escaped = glob.escape(stem)
        choices = [_DIGITS.sub("*", escaped), re.sub(r"\d+", "*", escaped)]
        choices = [_PATTERN_LETTER.sub("?", choice) for choice in choices] + choices
        safe = [
            pattern
            for pattern in (one + ending for one in (*choices, re.sub(r"\d", "[0-9]", escaped)))
            if _fits(f"{glob.escape(top)}/{pattern}", family, others)
        ][:1]
        exact = [glob.escape(file[len(top) + 1 :]) for file in family]
        worded += [_relative(top, pattern, folder) for pattern in safe or exact]
    return list(dict.fromkeys(worded))


def exactly(file: str, folder: str) -> str:
    """One file's path, relative to `folder` if it lies near."""
    parent = os.path.dirname(folder)
    near = file == folder or file.startswith(f"{folder}/") or f"{file}/".startswith(f"{parent}/")
    return os.path.relpath(file, folder) if near else file


def _split(family: list[str], folder: str) -> tuple[str, str]:
    """A family's fixed folder, and the rest of a path: the name and the dated folders above it."""
    parts = family[0].split("/")
    folders = zip(*(file.split("/")[:-1] for file in family), strict=True)
    fixed = next((n for n, names in enumerate(folders) if len(set(names)) > 1), len(parts) - 1)
    while fixed > 3 and _DATED_FOLDER.fullmatch(parts[fixed - 1]):
        if f"{folder}/".startswith("/".join(parts[:fixed]) + "/"):
            break
        fixed -= 1
    return "/".join(parts[:fixed]), "/".join(parts[fixed:])


def _fits(pattern: str, files: Sequence[str], others: Sequence[str]) -> bool:
    matches = re.compile(glob_translate(pattern)).match
    return all(map(matches, files)) and not any(map(matches, others))


def _relative(top: str, pattern: str, folder: str) -> str:
    return f"{glob.escape(exactly(top, folder))}/{pattern}".removeprefix("./")
