"""What our HTML pages share: the endings of their names, and how their templates are rendered."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import jinja2

PAGE_SUFFIXES = (".html", ".htm")


def page_environment(package: str) -> "jinja2.Environment":
    """For the templates in the folder of `package`. Whatever is put into them is escaped."""
    import jinja2  # only now, so that --help does not wait for it

    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
