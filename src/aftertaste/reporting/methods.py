"""What was run, in short paragraphs that are ready to be pasted into a paper."""

from dataclasses import dataclass, field

from aftertaste.reporting.analyses import methods_text, title_of
from aftertaste.results.result import Result

_MOST_WORDS = 100  # of a paragraph


@dataclass
class Paragraph:
    text: str = ""  # a line a paragraph
    references: list[str] = field(default_factory=list)

    def cite(self, reference: str) -> str:
        if reference not in self.references:
            self.references.append(reference)
        return f"[{self.references.index(reference) + 1}]"


def paragraph(result: Result) -> Paragraph:
    written = Paragraph()
    seed = f", with seed {result.settings['seed']}" if "seed" in result.settings else ""
    lines, said = [f"We used aftertaste {result.version}{seed}."], set()
    for path, part in result.walk():
        new = [x for x in dict.fromkeys(methods_text(part, written.cite)) if x not in said]
        said.update(new)
        if new and path:
            lines.append(f"{title_of(part.kind)}.")
        for sentence in new:
            fits = len(f"{lines[-1]} {sentence}".split()) <= _MOST_WORDS
            lines.append(f"{lines.pop()} {sentence}" if fits else sentence)
    if size := result.log.get("sample"):
        lines.append(
            f"For the log's size, what needs a whole network or a trained model used "
            f"a seeded sample of {size['users']:,} of its {result.log['users']:,} users, with all "
            f"their {size['events']:,} events."
        )
    written.text = "\n".join(lines)
    return written
