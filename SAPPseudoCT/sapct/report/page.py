"""One HTML file that needs no network and no other file."""

import base64
from typing import Any


def render_page(template: str, **values: Any) -> str:
    """Fill one of `templates/`, each of which extends `base.html`. Every value is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sapct.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"png_uri": _png_uri, "iso_date": _iso_date}
    return environment.get_template(template).render(values)


def _iso_date(dicom: str) -> str:
    return f"{dicom[:4]}-{dicom[4:6]}-{dicom[6:]}" if dicom.isdigit() else dicom


def _png_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode("ascii")
