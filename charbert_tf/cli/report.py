import logging
from pathlib import Path
from typing import Any

from charbert_tf.settings.study import ReportSettings
from charbert_tf.study.report import write_report

log = logging.getLogger(__name__)


def run(settings: ReportSettings) -> None:
    folders = [Path(folder) for folder in settings.input_dir]
    output = Path(settings.output_dir or (folders[0] if len(folders) == 1 else "."))
    for study in write_report(folders, output, settings.max_errors)["studies"]:
        print(_table(study))
        for warning in study["warnings"]:
            log.warning("%s: %s", study["name"], warning)
    log.info(
        "Wrote report.json, figures/ and %s, which opens in any browser and can be sent alone.",
        output / "report.html",
    )


def _table(study: dict[str, Any]) -> str:
    title = f"{study['name']}, {study['split']} {study['metric']}"
    width = max(len(title), *(len(model["name"]) + 2 for model in study["models"]))
    levels = study["noise_levels"]
    lines = [f"{title:<{width}}" + "".join(f"{f'{level:.0%} noise':>13}" for level in levels)]
    for model in study["models"]:
        found = {row["level"]: row["single"] for row in model["by_noise"]}
        cells = (_cell(found[level]) if level in found else "" for level in levels)
        lines.append(f"{'  ' + model['name']:<{width}}" + "".join(f"{cell:>13}" for cell in cells))
    return "\n".join(lines)


def _cell(summary: dict[str, Any]) -> str:
    spread = "" if summary["std"] is None else f" ± {100 * summary['std']:.1f}"
    return f"{100 * summary['mean']:.1f}{spread}"
