"""The manual's code, as written."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def blocks(page: str, language: str) -> list[str]:
    text = (ROOT / page).read_text()
    return re.findall(rf"^```{language}(?:,\w+)?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
