from genx_metric.inputs.writing import CleanCopy  # forward


class CleanOutput(CleanCopy):  # forward
    def __init__(self, corpus, output):  # type: ignore  # forward
        super().__init__(corpus.source, output, corpus.limits, shards=corpus.shards)  # forward

    def write(self, dropped, *, journal=None, workers=None):  # type: ignore  # forward
        self.write_without(dropped, checkpoint=journal, workers=workers)  # forward
