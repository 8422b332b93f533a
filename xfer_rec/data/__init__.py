"""Files and frames to a ``Dataset``: ids, feedback and word counts; splits; named data sets."""
