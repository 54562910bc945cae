"""`python run_classifier.py` is `charbert finetune`."""

from charbert_tf.cli.main import main

if __name__ == "__main__":
    main("finetune")
