"""Files: reading users' text and documents, and saving models."""
