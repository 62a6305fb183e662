"""Ids as a page that is not redacted shows them: one that is or has a secret is masked."""

from collections.abc import Iterable

from genx_metric.render.plain_names import id_holders
from genx_metric.results.masking import masked_id
from genx_metric.results.report import Report
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import secrets_to_mask


class ShownIds:
    """Gives each id as the page has it. Masked ones are numbered, as the view tells rows by id."""

    def __init__(self, reports: Iterable[Report]) -> None:
        self._known: set[str] = set()
        for report in reports:
            self._known |= {s.text for document in report.documents for s in document.known_secrets}
            for holder in id_holders(report):
                name, text = str(holder.id), holder.text
                if name in text or secrets_to_mask(name):
                    self._known |= {text[start:end] for start, end, _ in secrets_to_mask(text)}
        self._shown: dict[str, str] = {}
        self.clear: dict[str, str] = {}
        """What each masked id stands for, for the search, for exports and for "Show secrets"."""

    def __call__(self, given: object) -> str:
        name = replace_surrogates(str(given))
        if name not in self._shown:
            if (shown := masked_id(name, self._known)) != name:
                shown = f"{shown} #{len(self.clear) + 1}"
                self.clear[shown] = name
            self._shown[name] = shown
        return self._shown[name]
