from charbert_tf.checkpoints.sources import open_model
from charbert_tf.cli.streaming import request_batches, write_rows
from charbert_tf.inference.predictions import Predictions
from charbert_tf.settings.inference import StreamSettings
from charbert_tf.tasks.kinds import load_task


def run(settings: StreamSettings) -> None:
    predictor = load_task(open_model(settings.init_checkpoint), settings.init_checkpoint)
    predictions = Predictions(predictor, settings.batch_size)
    rows = (
        [{"id": request.example.id, **row} for request, row in zip(batch, predictions(batch), strict=True)]
        for batch in request_batches(settings, predictor.fine_tuned.pairs)
    )
    write_rows(rows, settings.output_file)
    predictions.report()
