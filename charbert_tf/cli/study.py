import logging
from pathlib import Path

from charbert_tf.cli import report
from charbert_tf.settings.study import ReportSettings, StudySettings
from charbert_tf.study.run import run_study

log = logging.getLogger(__name__)


def run(settings: StudySettings) -> None:
    if left := run_study(settings):
        log.info("%d runs are left for other machines. The last to finish writes the report.", left)
        return
    folder = str(Path(settings.output_dir))
    report.run(ReportSettings(input_dir=(folder,), max_errors=settings.max_errors))
