"""From what a `CorpusView` finds to verdicts and scores."""
