"""The XDF file format: its headers, our encoder and our reader."""
