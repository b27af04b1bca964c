"""Messages in; features, events and predictions out."""
