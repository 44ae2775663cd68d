#!/usr/bin/env python3
"""Rewrites models.jsonl from LiteLLM's model table, for the providers in providers.jsonl.

Usage: pip download --no-deps litellm && crates/provider/data/update.py litellm-*.whl

The table is `model_prices_and_context_window.json` of github.com/BerriAI/litellm, and its licence is in
LICENSE-LiteLLM. additions.jsonl is kept by hand, for models that the table lacks so far.
"""

import datetime
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
TABLE_IN_WHEEL = "litellm/model_prices_and_context_window_backup.json"
EFFORTS = ["low", "medium", "high", "xhigh", "max"]
# These take tools, but not in an ordinary conversation of text.
NOT_FOR_CODING = re.compile(r"^ft:|audio|realtime|-live|search|computer-use|robotics|voxtral|^container$")
PRICE_KEYS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cacheRead": "cache_read_input_token_cost",
    "cacheWrite": "cache_creation_input_token_cost",
}


def rows_in(name: str) -> list[Json]:
    return [json.loads(line) for line in (HERE / name).read_text().splitlines()]


def short(number: float) -> float:
    """Without the noise of floating point, and without `.0`."""
    rounded = round(number, 6)
    return int(rounded) if rounded == int(rounded) else rounded


def long_prompt_of(entry: Json) -> Json | None:
    for key, dearer in entry.items():
        if match := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            output = entry["output_cost_per_token"]
            return {
                "above": int(match[2]) * 1000,
                "input": short(dearer / entry["input_cost_per_token"]),
                "output": short(entry.get("output_cost_per_token" + match[1], output) / output),
            }
    return None


def price_of(entry: Json) -> Json | None:
    # The table has 0 for some prices that it does not know, and helve must not call those free.
    price: Json = {ours: short(entry[key] * 1e6) for ours, key in PRICE_KEYS.items() if entry.get(key)}
    if "input" not in price or "output" not in price:
        return None
    if long_prompt := long_prompt_of(entry):
        price["longPrompt"] = long_prompt
    return price


def efforts_of(entry: Json, is_claude: bool) -> list[str]:
    if levels := entry.get("reasoning_effort_levels"):
        return [level for level in EFFORTS if level in levels]
    if not entry.get("supports_output_config" if is_claude else "supports_reasoning"):
        return []
    usual = ("low", "medium", "high")
    return [level for level in EFFORTS if entry.get(f"supports_{level}_reasoning_effort", level in usual)]


def thinking_of(entry: Json) -> str:
    if entry.get("thinking_always_on"):
        return "always"
    if entry.get("supports_adaptive_thinking"):
        return "adaptive"
    return "budget" if entry.get("supports_reasoning") else "none"


def row_of(provider: str, name: str, entry: Json) -> Json:
    is_claude = provider == "anthropic"
    is_retired = entry.get("deprecation_date", "9999") <= datetime.date.today().isoformat()
    row = {
        "name": f"{provider}/{name}",
        "contextWindow": int(entry["max_input_tokens"]),
        "maxOutputTokens": int(entry.get("max_output_tokens") or 0) or None,
        "price": price_of(entry),
        "efforts": efforts_of(entry, is_claude),
        "thinking": thinking_of(entry) if is_claude else None,
        "vision": entry.get("supports_vision"),
        # Others take a PDF only through APIs that helve does not speak.
        "pdf": entry.get("supports_pdf_input") if provider in ("anthropic", "openai") else None,
        "isRetired": is_retired or None,
    }
    return {key: value for key, value in row.items() if value is not None}


def rows_for(provider: Json, table: Json) -> Iterator[Json]:
    source = provider.get("litellm", provider["name"])
    for key, stated in sorted(table.items()):
        entry = table.get(stated.get("alias_of"), {}) | stated
        name = key.removeprefix(f"{source}/")
        if (
            entry.get("litellm_provider") == source
            and entry.get("mode") in ("chat", "responses")
            and entry.get("supports_function_calling")
            and entry.get("max_input_tokens")
            and not NOT_FOR_CODING.search(name)
            # The shorter names are LiteLLM's own, and Fireworks does not know them.
            and (source != "fireworks_ai" or name.startswith("accounts/"))
        ):
            yield row_of(provider["name"], name, entry)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        table = json.loads(wheel.read(TABLE_IN_WHEEL))
    # A local server's models are whatever its user has installed.
    hosted = [it for it in rows_in("providers.jsonl") if it["address"].startswith("https:")]
    rows = {row["name"]: row for provider in hosted for row in rows_for(provider, table)}
    lines = [json.dumps(row, separators=(",", ":")) + "\n" for row in rows.values()]
    (HERE / "models.jsonl").write_text("".join(lines))
    print(f"Wrote {len(rows)} models. Name {Path(sys.argv[1]).name} as the source in docs/models.md.")
    for row in rows_in("additions.jsonl"):
        if row["name"] in rows:
            print(f"The table now has {row['name']}: delete it from additions.jsonl.")


if __name__ == "__main__":
    main()
