"""tests/inference/test_export.py checks signatures.txt, since it has an export of every kind."""

from tests.promises.interface import api, assert_listed, flags


def test_the_public_api_is_the_listed_one():
    assert_listed("api", api())


def test_the_flags_their_defaults_and_the_flagfiles_are_the_listed_ones():
    assert_listed("flags", flags())
