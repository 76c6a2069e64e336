"""A methods paragraph that says what was run, ready to be pasted into a paper."""

from dataclasses import dataclass, field

from aftertaste.reporting.analyses import methods_text
from aftertaste.results.result import Result


@dataclass
class Paragraph:
    text: str = ""
    references: list[str] = field(default_factory=list)

    def cite(self, reference: str) -> str:
        if reference not in self.references:
            self.references.append(reference)
        return f"[{self.references.index(reference) + 1}]"


def paragraph(result: Result) -> Paragraph:
    written = Paragraph()
    seed = f", with seed {result.settings['seed']}" if "seed" in result.settings else ""
    sentences = [f"We used aftertaste {result.version}{seed}."]
    whole, *parts = (part for _, part in result.walk())
    # What a report says of itself is about its parts, and so follows them.
    for part in (*parts, whole) if result.kind == "report" else (whole, *parts):
        sentences += methods_text(part, written.cite)
    if size := result.log.get("sample"):
        sentences.append(
            f"The log did not fit in memory, so what needs a whole network or a trained model used "
            f"a seeded sample of {size['users']:,} of its {result.log['users']:,} users, with all "
            f"their {size['events']:,} events."
        )
    written.text = " ".join(dict.fromkeys(sentences))
    return written
