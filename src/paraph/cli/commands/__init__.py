"""One module for each subject. Each has an `app`, and imports what is slow inside its commands."""
