"""What a stage finds."""

from typing import Any, Literal

from pydantic import BaseModel

Verdict = Literal["ok", "skipped", "wrong", "fallback", "slow", "unfinished"]


class Check(BaseModel):
    name: str
    verdict: Verdict
    detail: str = ""
    figures: dict[str, Any] = {}


def check(name: str, passed: bool, otherwise: Verdict, detail: str, **figures: Any) -> Check:
    return Check(name=name, verdict="ok" if passed else otherwise, detail=detail, figures=figures)


def no_fallback(name: str, modes: set[str], wanted: str, notes: list[str]) -> Check:
    detail = "; ".join([*sorted(modes), *dict.fromkeys(notes)])
    passed = modes == {wanted} and not notes
    return check(name, passed, "fallback", detail, modes=sorted(modes), notes=notes)
