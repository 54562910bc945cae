"""What each command can be told, as frozen dataclasses. Imports nothing heavy, so --help is quick."""
