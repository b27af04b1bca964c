"""Work on whole recordings: each is read in chunks and run through the live pipeline."""
