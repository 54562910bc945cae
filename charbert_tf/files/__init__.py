"""Reading and writing users' files. Knows no task and no tensor."""
