"""Running a long job over many examples: resumable, and shared among processes."""
