"""A corpus made searchable: its build, its files, its cache and its `CorpusView`."""
