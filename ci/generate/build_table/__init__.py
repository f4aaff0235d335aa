"""Makes data/builds.tsv. Run it through ci/generate/builds, and start reading at `__main__.py`."""
