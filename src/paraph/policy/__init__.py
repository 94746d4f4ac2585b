"""Cedar policy: rules and their annotations, the view that they get of a request, and the verdict."""
