"""Sources, pipeline, recorder and outlets, running in time."""
