"""`python run_pretraining.py` is `charbert pretrain`."""

from charbert_tf.cli.main import main

if __name__ == "__main__":
    main("pretrain")
