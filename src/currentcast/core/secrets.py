"""Secrets in URLs: taken from the environment, and kept out of all that is shown or stored."""

import os
import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from currentcast.core.digests import digest
from currentcast.core.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_KEY = r"[\w.-]*(?:key|token|secret|pass|pwd|sig|auth|cred|appid|session|user|login)[\w.-]*"
_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*@|[^/\s:\[]*:(?!\d+(?:[/\s:]|$))[^\s@]*@)")
_QUERY = re.compile(rf"(?i)\?(?=\S*=)\S*[^\s'\":]|&{_SECRET_KEY}=[^\s&'\"]*[^\s&'\":]")
_SHORTEST = 6  # a shorter value would be found in innocent words
_revealed: dict[
    str, str
] = {}  # every value that this process has put into a URL, and its `${NAME}`


def reveal(url: str) -> tuple[str, dict[str, str]]:
    """The URL with each `${NAME}` filled in, and the `${NAME}` of each value that went in."""
    variables: dict[str, str] = {}

    def value(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1])) is None:
            raise InputError(f"the environment variable {found[1]} is not set")
        before, after = url[: found.start()], url[found.end() :]
        in_login = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
        if in_login or (before.startswith("http") and "?" in before):
            filled = quote(text, safe="")
        else:  # it may be a whole pattern, of which the files' names share only the start
            filled = text
            if start := re.split(r"[*\[{]", text)[0]:
                variables[start] = found[0]
        _revealed.update({one: found[0] for one in (text, filled) if len(one) >= _SHORTEST})
        if "?" in before:
            variables[filled] = found[0]
        return filled

    return _VARIABLE.sub(value, url), variables


def without_secrets(text: str) -> str:
    """Drop the credentials and query strings of any URLs in the text."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def redact(text: object) -> str:
    """`without_secrets`, and with `${NAME}` in the place of what came from the environment."""
    return without_secrets(_concealed(str(text), _revealed))


def split_query(url: str) -> tuple[str, str]:
    """A URL's address, and its query with the question mark. Only HTTP has queries."""
    if not url.startswith(("http://", "https://")):
        return url, ""
    address, mark, query = url.partition("?")
    return address, mark + query


def public_name(url: str, variables: Mapping[str, str] = frozendict()) -> str:
    """What an input is called in the store. Its query shows as a digest, which no key changes."""
    if not split_query(url)[1]:
        return without_secrets(_concealed(url, variables))
    address, _, query = _concealed(url, variables).partition("?")
    terms = [term for term in query.split("&") if term and not _is_secret(term)]
    return _LOGIN.sub("", address) + (f"#{digest(terms)[:10]}" if terms else "")


def secrets_in(url: str) -> set[str]:
    """The values in a URL that no other host may see."""
    terms = split_query(url)[1][1:].split("&")
    found = {term.partition("=")[2] for term in terms if _is_secret(term)}
    found |= {value for value in list(_revealed) if value in url}
    if login := _LOGIN.search(url):
        found.add(login[0][:-1].rpartition(":")[2])
    return {unquote(value) for value in found if value}


def _is_secret(term: str) -> bool:
    return bool(re.match(rf"(?i){_SECRET_KEY}=", term))


def _concealed(text: str, variables: Mapping[str, str]) -> str:
    for value in sorted(variables, key=len, reverse=True):
        text = text.replace(value, variables[value])
    return text
