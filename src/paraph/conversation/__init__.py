"""From a sentence to parts, questions and choices. Nothing here has authority, or stores anything."""
