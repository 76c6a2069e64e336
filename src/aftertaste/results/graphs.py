"""A table of pairs as GraphML, which igraph, NetworkX and Gephi open."""

import re
from pathlib import Path
from xml.sax.saxutils import XMLGenerator, escape

import polars as pl

_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML 1.0, section 2.2


def write_graph(pairs: pl.DataFrame, path: Path, *, directed: bool) -> None:
    """The first two columns name an edge's ends, and numbers become its attributes.

    `weight` repeats `observed`, since all three programs look for that name.
    """
    first, second = pairs.columns[:2]
    titles = ("title", "other_title") if "title" in pairs else (first, second)
    ends = [pl.col(name).cast(pl.String) for name in (first, second)]
    nodes = pl.concat(
        pairs.select(id=end, label=pl.col(title).cast(pl.String).fill_null(end))
        for end, title in zip(ends, titles, strict=True)
    ).unique("id", maintain_order=True)
    numbers = pairs.drop(first, second).select(pl.selectors.numeric(), weight="observed")
    with path.open("w", encoding="utf-8") as file:
        xml = XMLGenerator(file, "utf-8", short_empty_elements=True)

        def element(tag: str, attributes: dict[str, str], data: dict[str, object]) -> None:
            xml.startElement(tag, attributes)  # type: ignore[arg-type]
            for key, value in data.items():
                xml.startElement("data", {"key": key})  # type: ignore[arg-type]
                # `characters` leaves a carriage return bare, which is read back as a line feed.
                xml.ignorableWhitespace(escape(_xml_text(str(value)), {"\r": "&#13;"}))
                xml.endElement("data")
            xml.endElement(tag)
            xml.ignorableWhitespace("\n")

        xml.startDocument()
        xml.startElement("graphml", {"xmlns": _NAMESPACE})  # type: ignore[arg-type]
        keys = [
            ("label", "node", "string"),
            *((name, "edge", "double") for name in numbers.columns),
        ]
        for name, owner, kind in keys:
            element("key", {"id": name, "for": owner, "attr.name": name, "attr.type": kind}, {})
        xml.startElement("graph", {"edgedefault": "directed" if directed else "undirected"})  # type: ignore[arg-type]
        for name, label in nodes.iter_rows():
            element("node", {"id": _xml_text(name)}, {"label": label})
        edges = zip(pairs.select(ends).iter_rows(), numbers.iter_rows(named=True), strict=True)
        for (source, target), data in edges:
            element("edge", {"source": _xml_text(source), "target": _xml_text(target)}, data)
        xml.endElement("graph")
        xml.endElement("graphml")


def _xml_text(text: str) -> str:
    """The text as it is, but for the control characters that XML cannot hold: those are spelled."""
    return _NOT_IN_XML.sub(lambda match: repr(match[0])[1:-1], text)
