"""`python -m charbert_tf` is `charbert`."""

from charbert_tf.cli.main import main

if __name__ == "__main__":
    main()
