"""`python -m data_prep` is `charbert prepare`."""

from charbert_tf.cli.main import main

if __name__ == "__main__":
    main("prepare")
